"""Single values as people type them: numbers, percentages, yes and no."""

import math
import re
import unicodedata

from counterplay.core.errors import InputError, quoted, require_range

# These stand where a value is missing. They may mean zero, no or unknown, so they never give a default.
BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", "n/a", "na", "null", "none", "nan", "?"})
TICKS = frozenset({"\u2713", "\u2714", "\u2714\ufe0f", "\u2705", "\u2611"})
# A spreadsheet saves TRUE and FALSE in its user's language.
YES = TICKS | {
    *("yes", "y", "true", "x", "ja", "oui", "si", "s\u00ed", "s\u00ec", "sim"),
    *("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"),
}
NO = frozenset(
    {
        *("no", "n", "false", "nein", "non", "nee", "n\u00e3o", "falsch", "faux", "falso", "onwaar"),
        *("\u2717", "\u2718", "\u274c", "\u2610"),
    }
)
# What a failed formula leaves, in any language: #N/A, #NV, #DIV/0!, #NAME?, #WERT!, Err:502.
ERROR = re.compile(r"(?i:#(\w/\w|NV|GETTING_DATA|[^\s#]{2,14}[!?]|#{2,})|Err:\d{3})")


def folded(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


def is_blank(value: object) -> bool:
    return folded(value) in BLANKS


def is_error(value: object) -> bool:
    return isinstance(value, str) and ("#" in value or ":" in value) and bool(ERROR.fullmatch(value.strip()))


def is_no_name(value: object) -> bool:
    """As `is_blank`, but for a name: NA is North America, and NAN is Nantes."""
    return is_blank(value) and str(value).strip() not in ("NA", "Na", "na", "NAN", "Nan")


def is_percentage(value: object) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9.,]+\s?%", folded(value)))


def number(name: str, value: object) -> float:
    """A finite number, with a point or a comma as its decimal mark. "80%" is 0.8."""
    if type(value) is float and math.isfinite(value):
        return value
    text = folded(value).removesuffix("%") if is_percentage(value) else folded(value)
    text = re.sub(r"[\s'\u2019]", "", text).replace("\u2212", "-")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"{name} is {quoted(value)}, whose comma could mark thousands or decimals. "
            f"Write {text.replace(',', '')} or {text.replace(',', '.')}."
        )
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    elif re.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})+,\d+", text):
        text = text.replace(".", "")
    try:
        parsed = float(text.replace(",", "."))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed):
        mend = " Write 0 if that is meant, or the number." * (is_blank(value) and value != "")
        raise InputError(f"{name} is {quoted(value)}, which is not a number.{mend}")
    return parsed / 100 if is_percentage(value) else parsed


def chance(name: str, value: object) -> float:
    parsed = number(name, value)
    if not 0 <= parsed <= 1:
        raise InputError(
            f"{name} is {quoted(value)}; write a chance from 0 to 1, or a percentage such as 80%."
        )
    return parsed


def non_negative(name: str, value: object) -> float:
    parsed = number(name, value)
    require_range(name, parsed, 0)
    return parsed


def yes_or_no(name: str, value: object) -> bool:
    text = folded(value)
    if text not in YES | NO | {"0", "1", "0.0", "1.0"}:
        raise InputError(f"{name} is {quoted(value)}; write yes or no.")
    return text in YES or text.startswith("1")

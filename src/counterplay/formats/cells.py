"""Single values as people type them: numbers, percentages, yes and no."""

import math
import re
import unicodedata

from counterplay.core.errors import InputError, quoted, require_range

BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none", "nan", "?"})
YES = frozenset({"yes", "y", "true", "x", "\u2713", "\u2714"})
NO = frozenset({"no", "n", "false"})


def folded(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


def is_blank(value: object) -> bool:
    return folded(value) in BLANKS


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
        raise InputError(f"{name} is {quoted(value)}, which is not a number.")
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

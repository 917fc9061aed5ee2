"""Names and numbers as people type and read them."""

import math
import re
import unicodedata

# Control characters in a user's text could drive a terminal or turn text round. XML cannot hold the last few.
UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """With each control character but the line feed spelt out, as in \\x1b."""
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def name_key(name: str) -> str:
    """A name without case, spacing or punctuation, so that "APT 29" matches "apt29"."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def spelling(name: object) -> str:
    """A name without its case and surplus spaces. Unlike `name_key`, it keeps "a-1" and "a.1" apart."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def percent(chance: float, digits: int = 2) -> str:
    """A chance as a percentage with `digits` significant digits, which keeps rare events apart."""
    value = 100 * chance
    rounded = float(f"{value:.{digits}g}")
    if value <= 0:
        return "0%"
    if value < 1e-6:
        return f"{value:.1e}%"
    if rounded == 100 and value < 100 - 1e-9:
        return ">99%"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(rounded)))}f}%"


def rough(chance: float) -> str:
    """A modelled share: a whole percentage or, below 10%, one digit. Our doubt supports no more.

    It depends on the share alone, so a figure reads the same with its interval and without.
    """
    return percent(chance, 1 if chance < 0.1 else 2)


def estimate(chance: float, low: float | None, high: float | None) -> str:
    """A share and its interval, as in "25% (3% to 64%)"."""
    if low is None or high is None or rough(low) == rough(high):
        return rough(chance)
    return f"{rough(chance)} ({rough(low)} to {rough(high)})"


def amount(value: float) -> str:
    """A loss, cost or effort: three significant digits, and no exponent on a large one."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def gap_text(gap: float, *values: float) -> str:
    """Nothing where it is only rounding, beside the largest of `values`."""
    return amount(float(f"{gap:.2g}")) if gap > 1e-6 * max(map(abs, values)) else ""

"""How a message that names keyword arguments reads in a terminal or on the page."""

import re

KEYWORD = re.compile(r"`([a-z_]+)=([^`]*)`")
OPTION_OF = {
    "threats": "threat",
    "platforms": "platform",
    "entries": "entry",
    "targets": "target",
    "incidents": "flows",
    "intrusions": "incidents",
}


def with_options(message: str) -> str:
    """The API's messages name keyword arguments, as in `scale='count'`. Here that is --scale count."""

    def option(found: re.Match[str]) -> str:
        value = found[2].strip("'")
        name = "--" + OPTION_OF.get(found[1], found[1]).replace("_", "-")
        return name if value in ("", "True") else f"{name} {value}"

    return KEYWORD.sub(option, message)

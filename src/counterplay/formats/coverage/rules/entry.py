"""What a rule of any format says of itself, and the helpers that read its keys."""

from typing import Any

import msgspec

from counterplay.core.errors import InputError, quoted
from counterplay.formats.tables import cells
from counterplay.knowledge.attack import technique_ids_in

Keys = dict[str, Any]  # in lower case

# The formats' own words, and those that teams use in their own rules.
RUNNING = (
    *("stable", "test", "experimental", "testing", "production", "active", "enabled", "live", "deployed"),
    *("development", "validation", "beta", "available", "inpreview", "installed"),
)
STOPPED = ("deprecated", "unsupported", "disabled", "inactive", "retired", "removed", "draft", "planned")


class Entry(msgspec.Struct, kw_only=True):
    format: str
    title: str
    id: str
    techniques: tuple[str, ...]
    logs: tuple[str, ...]
    platforms: frozenset[str]
    why_stopped: str = ""  # empty for a rule that runs
    why_quiet: str = ""  # It runs, and so can feed a correlation, but raises no alert.
    names: tuple[str, ...] = ()  # beside its ID, by which a correlation or an export can refer to it
    variant: str = ""  # tells apart rules that share a key but are not copies
    is_export: bool = False  # whether it shows the rule as deployed, and not its source
    has_foreign_ids: bool = False  # in tags outside ATT&CK's namespace
    parts: dict[str, bool] | None = None  # of a correlation, and whether each must match or be absent
    part_files: tuple[str, ...] = ()
    keeps_parts: bool = True  # whether those still alert on their own
    file: str = ""
    label: str = ""  # what a note calls it

    @property
    def key(self) -> str:
        return self.id or word(self.title)


def keys_of(block: Any) -> Keys:
    return {key.strip().lower(): value for key, value in block.items()} if isinstance(block, dict) else {}


def blocks(value: Any) -> list[Keys]:
    return [keys_of(item) for item in _items(value) if isinstance(item, dict)]


def text(value: Any) -> str:
    return "" if value is None or isinstance(value, (list, dict)) else str(value).strip()


def word(value: Any) -> str:
    return text(value).lower()


def texts(value: Any) -> tuple[str, ...]:
    """A list of names, or one that stands alone."""
    return tuple({item.strip(): None for item in _items(value) if isinstance(item, str) and item.strip()})


def ids_in(*lists: Any) -> tuple[str, ...]:
    return tuple({id_: None for value in lists for item in texts(value) for id_ in technique_ids_in(item)})


def is_on(keys: Keys, key: str, *, default: bool = True) -> bool:
    return default if keys.get(key) in (None, "") else cells.yes_or_no(key, keys[key])


def choice(keys: Keys, key: str, on: tuple[str, ...], off: tuple[str, ...]) -> str:
    """The key's word if it is one of `off`. A word that is in neither list is refused."""
    if keys.get(key) in (None, "") or (found := word(keys[key])) in on:
        return ""
    if found not in off:
        raise InputError(
            f"{key} is {quoted(keys[key])}, which may or may not alert. "
            f"Write {', '.join(on[:3])} or {off[0]}."
        )
    return found


def why_stopped(keys: Keys, status: str = "status") -> str:
    if found := choice(keys, status, RUNNING, STOPPED):
        return found
    return "" if is_on(keys, "enabled") and not is_on(keys, "disabled", default=False) else "disabled"


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]

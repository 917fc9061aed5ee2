"""One vocabulary for logs, whether a person, a rule or ATT&CK names them."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import resources
from typing import Literal

import msgspec

from counterplay.core.text import name_key, spelling
from counterplay.knowledge.attack import built_in_attack

ENDPOINTS = ("Windows", "Linux", "macOS")
# Any platform may follow "on". An endpoint's name may stand anywhere, as in "linux/process_creation".
PLATFORMS = {
    name_key(name): name
    for name in (
        *ENDPOINTS,
        *("IaaS", "SaaS", "Containers", "ESXi", "Identity Provider", "Office Suite", "Network Devices"),
    )
}
ENDPOINT_WORDS = {"windows": "Windows", "linux": "Linux", "macos": "macOS"} | {
    **dict.fromkeys(("win", "wineventlog", "xmlwineventlog"), "Windows"),
    **dict.fromkeys(("mac", "osx"), "macOS"),
}
FILLERS = frozenset(
    {
        *("log", "logs", "logging", "event", "events", "eventlog", "eventlogs", "telemetry", "operational"),
        *("id", "ids", "eid", "eventid", "eventids", "code", "codes", "eventcode"),
        *("microsoft", "the", "all", "for", "on", "and"),
    }
)
# "Slack audit" is Slack's log, and not a part of it.
WHOLE = ("audit", "auditlog", "auditlogs", "activity", "edr", "sso")
EDR_KINDS = (
    *("Process Creation", "File Creation", "Network Connection Creation", "Module Load", "DNS Query"),
    *("Windows Registry Key Creation", "Windows Registry Key Modification", "Windows Registry Key Deletion"),
)


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of data/logs.toml."""

    names: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    parts: Literal["codes", "names", "none"] = "names"  # what may follow its name, to mean a part of it
    events: dict[str, tuple[str, ...]] = {}  # the kinds of event that a part records
    supplies: tuple[str, ...] = ()  # those that the whole is trusted to record; "*" is all of `events`
    opt_in: tuple[str, ...] = ()  # events that are off by default, so that the whole does not imply them
    role: str = ""  # a detection that ATT&CK describes on one log can be written on another of its role
    includes: tuple[str, ...] = ()  # what a team means by a name of several logs
    may_be: tuple[str, ...] | None = None  # what a rule may mean by it

    @property
    def kinds(self) -> tuple[str, ...]:
        if self.supplies == ("*",):
            return tuple(kind for kinds in self.events.values() for kind in kinds)
        return EDR_KINDS if self.role == "EDR" else self.supplies

    @property
    def home(self) -> tuple[str, ...]:
        """Where it is collected if nobody says. Many teams have their EDR on Windows alone."""
        return ("Windows",) if self.role == "EDR" else self.platforms


class _Table(msgspec.Struct):
    kinds: dict[str, tuple[str, ...]]
    short: dict[str, str]
    sources: dict[str, Source]


@dataclass(frozen=True)
class Log:
    """A whole log, a part of one, or with no `source` a kind of event."""

    source: str  # its name in the table or, for one that is not there, its words
    part: str = ""  # an event's code or name, or a kind of event
    platform: str = ""
    text: str = field(default="", compare=False)  # as it was written, where it is not in the table

    @property
    def entry(self) -> Source:
        return table().sources.get(self.source, _NO_ENTRY)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of event that it is sure to record."""
        return self.entry.events.get(self.part, (self.part,)) if self.part else self.entry.kinds

    @property
    def platforms(self) -> tuple[str, ...]:
        return (self.platform,) if self.platform else self.entry.home

    @property
    def name(self) -> str:
        """One that `logs_named` reads back."""
        where = f"on {self.platform}" if self.platform and self.platforms != self.entry.platforms else ""
        return self.text or " ".join(filter(None, (self.source, self.part, where)))


_NO_ENTRY = Source()


@cache
def table() -> _Table:
    text = resources.files("counterplay.knowledge").joinpath("data", "logs.toml").read_text("utf-8")
    read = msgspec.convert(tomllib.loads(text), _Table)
    components = {
        channel.component
        for technique in built_in_attack().techniques.values()
        for channel in technique.channels
    }
    read.kinds = dict.fromkeys(sorted(components - {""}), ()) | read.kinds
    return read


@lru_cache(maxsize=4096)
def logs_named(text: str) -> tuple[Log, ...]:
    """Several for "Sysmon 1, 3", "EDR on Linux and macOS" or "A AND B"; none for "logs-*"."""
    if " AND " in text and all(_words(each)[0] for each in text.split(" AND ")):
        return tuple(log for each in text.split(" AND ") for log in logs_named(each))
    # Before v18, ATT&CK writes a component after its data source, as in "Process: Process Creation".
    before, _, component = text.partition(": ")
    if component in table().kinds and before not in table().sources:
        text = component
    words, platforms = _words(text)
    if not words and not platforms:
        return ()
    return tuple(log for platform in platforms or [""] for log in _read(words, platform, text.strip()))


def platform_named(text: str) -> str | None:
    return PLATFORMS.get(name_key(text)) or ENDPOINT_WORDS.get(name_key(text))


def _words(text: str) -> tuple[list[str], list[str]]:
    """The words that matter, and the platforms among them."""
    text, platforms = spelling(text[:500]).replace("wmi_event", "wmi creation"), []  # Sigma also has "wmi".
    rest, _, last = text.rpartition(" on ")
    if rest and (platform := platform_named(last)):
        text, platforms = rest, [platform]
    text = re.sub(
        r"\b(\d\d?)[-\u2013](\d\d?)\b|\b(\d{4})[-\u2013](\d{4})\b",
        lambda at: _range(*(int(end) for end in at.groups() if end)) or at[0],
        text,
    )
    words = re.findall(r"\d+|[^\W\d_]+", text)
    platforms += [ENDPOINT_WORDS[word] for word in words if word in ENDPOINT_WORDS]
    kept = [word for word in words if word not in ENDPOINT_WORDS and word not in FILLERS]
    return kept or [word for word in words if word == "ids"], list(dict.fromkeys(platforms))


def _range(first: int, last: int) -> str:
    return " ".join(map(str, range(first, last + 1))) if last - first < 200 else ""


@cache
def _index() -> dict[tuple[str, str], Log | str]:
    """By platform and words: a log, or the text that a short name stands for."""
    named: list[tuple[str, Log | str]] = [*table().short.items()]
    named += [(name, Log("", kind)) for kind, names in table().kinds.items() for name in (kind, *names)]
    named += [(name, Log(key)) for key, entry in table().sources.items() for name in (key, *entry.names)]
    found = {}
    for name, meaning in named:
        words, platforms = _words(name)
        found["".join(platforms), "".join(words)] = meaning
    return found


def _meaning(words: list[str], platform: str) -> Log | str | None:
    return _index().get((platform, "".join(words))) or _index().get(("", "".join(words)))


def _read(words: list[str], platform: str, text: str) -> list[Log]:
    """The longest known name that the words start with, and the parts of it that the others name."""
    whole = _meaning(words, platform)
    if isinstance(whole, str):
        return [Log(log.source, log.part, platform) for log in logs_named(whole)]
    if whole:
        return [Log(whole.source, whole.part, platform)]
    for length in range(len(words) - 1, 0, -1):
        log = _meaning(words[:length], platform)
        if isinstance(log, Log) and log.source and (parts := _parts(log.entry, words[length:], platform)):
            return [Log(log.source, part, platform) for part in parts]
    # Windows has hundreds of channels, and any of them may be named with event codes.
    codes = [word for word in words[1:] if word.isdigit() and platform == "Windows"]
    key = "".join(word for word in words if word not in codes)
    return [Log(key, code, platform, text) for code in codes or [""]]


def _parts(entry: Source, words: list[str], platform: str) -> list[str]:
    if entry.parts == "none":
        return []
    if "".join(words) in WHOLE:
        return [""]
    if entry.parts == "codes" and (codes := [word for word in words if word.isdigit()]):
        others = [word for word in words if not word.isdigit()]
        return codes if not others or _kind(others, platform) else []
    if kind := _kind(words, platform):
        return [kind]
    return ["".join(words)] if entry.parts == "names" else []


def _kind(words: list[str], platform: str) -> str:
    log = _meaning(words, platform)
    return log.part if isinstance(log, Log) and not log.source else ""

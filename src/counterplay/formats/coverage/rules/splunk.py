"""The YAML of Splunk's security content."""

import re

from counterplay.formats.coverage.rules.entry import (
    Entry,
    Keys,
    choice,
    ids_in,
    keys_of,
    text,
    texts,
    why_stopped,
    word,
)
from counterplay.formats.coverage.rules.platforms import placed

ALERTING = ("ttp", "correlation")
QUIET = {
    "hunting": "hunting queries",
    "anomaly": "anomalies, which only add risk",
    "baseline": "baselines",
    "investigation": "investigations",
}
# A search begins with the macro, the data model or the source type that it reads.
SOURCE = re.compile(r"\A\W*?`(\w+)`|\b(?:datamodel[=:\s]|sourcetype\s*+=|source\s*+=)[\s\"]*+([\w:.-]+)")


def entry(keys: Keys) -> Entry | None:
    if not ("search" in keys and keys.keys() & {"name", "tags", "mitre_attack_id"}):
        return None
    title, search, tags = text(keys.get("name")), text(keys["search"]), keys_of(keys.get("tags"))
    sources = texts(keys.get("data_source"))
    return Entry(
        format="Splunk",
        title=title,
        id=word(keys.get("id")),
        techniques=ids_in(tags.get("mitre_attack_id"), keys.get("mitre_attack_id")),
        logs=sources,
        platforms=placed(
            (part for source in sources for part in source.split(" AND ")),
            (found[1] or found[2] for found in SOURCE.finditer(search)),
            texts(keys.get("asset_type") or tags.get("asset_type")),
            title=title,
            query=search,
        ),
        why_stopped=why_stopped(keys),
        why_quiet=QUIET.get(choice(keys, "type", ALERTING, tuple(QUIET)), ""),
    )

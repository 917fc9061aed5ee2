"""Elastic's rules: the TOML of its repository, and Kibana's export, which has the same keys."""

import re

from counterplay.formats.coverage.rules.entry import (
    Entry,
    Keys,
    blocks,
    ids_in,
    keys_of,
    text,
    texts,
    why_stopped,
    word,
)
from counterplay.formats.coverage.rules.platforms import HOSTS, placed, systems_in

FROM = re.compile(r"(?:\s|//.*+|/\*(?s:.*?)\*/|set\s[^;]*+;)*+from\s([^|]*+)", re.I)
COMMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)")
SYSTEM = re.compile(
    r"host\.os\.(?:type|family|platform)\s*+(!=|not in|==|:|in\b|like\b)~?\s*+(\([^()]*+|\S++)"
)
DATASET = re.compile(r"(?:event|data_stream)\.(?:dataset|module)\s*+(?:==|:)\s*+\"?([\w.]++)")


def entry(keys: Keys) -> Entry | None:
    metadata, rule = keys_of(keys.get("metadata")), keys_of(keys.get("rule")) or keys
    if not ("rule_id" in rule or ("name" in rule and ("threat" in rule or rule is not keys))):
        return None
    title, query, tags = text(rule.get("name")), text(rule.get("query")), texts(rule.get("tags"))
    packages = [block.get("package") for block in blocks(rule.get("related_integrations"))]
    integrations = texts(metadata.get("integration")) or texts(packages)
    indices = texts(rule.get("index")) or _indices(query)
    # Endpoint rules that look into containers say so only in a tag.
    domains = [tag for tag in tags if word(tag) in ("domain: container", "domain: kubernetes")]
    stated = systems_in(tag for tag in tags if re.fullmatch(r"(?i)(os: *)?\w+", tag))
    return Entry(
        format="Elastic",
        title=title,
        id=word(rule.get("rule_id")),
        techniques=_techniques(rule),
        logs=indices or integrations,
        platforms=placed(
            (log for log in indices if not log.startswith("-")),
            DATASET.findall(query),
            integrations,
            (tag for tag in tags if word(tag).startswith(("data source:", "domain:"))),
            title=title,
            systems=_systems(query, stated),
            query=query,
        )
        | placed(domains, title=""),
        why_stopped=why_stopped(metadata, "maturity") or why_stopped({"enabled": rule.get("enabled")}),
        why_quiet="building blocks" if rule.get("building_block_type") else "",
        is_export=rule is keys,
    )


def _techniques(rule: Keys) -> tuple[str, ...]:
    """ATLAS is a framework too, and its IDs look like ATT&CK's."""
    threats = [one for one in blocks(rule.get("threat")) if "att" in word(one.get("framework") or "att")]
    parents = [parent for threat in threats for parent in blocks(threat.get("technique"))]
    return ids_in(
        [one.get("id") for parent in parents for one in (parent, *blocks(parent.get("subtechnique")))]
    )


def _indices(query: str) -> tuple[str, ...]:
    """Those of an ES|QL query."""
    source = COMMENT.sub("", found[1]) if (found := FROM.match(query)) else ""
    return texts(re.findall(r'[^\s,"]+', re.split(r"(?i)(?<=[\s\[])metadata\s", source)[0].removesuffix("[")))


def _systems(query: str, stated: frozenset[str]) -> frozenset[str]:
    """The systems that the query asks for, or if it only rules some out, the others."""
    wanted, barred = set[str](), set[str]()
    for found in SYSTEM.finditer(query):
        before = query[max(0, found.start() - 40) : found.start()].lower().rstrip("( \n\t")
        is_negated = found[1] in ("!=", "not in") or before.endswith("not")
        (barred if is_negated else wanted).update(systems_in([found[2]]))
    return frozenset(wanted or ((stated or HOSTS) - barred if barred else ())) or stated

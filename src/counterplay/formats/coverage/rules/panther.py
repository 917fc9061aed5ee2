"""The YAML of Panther's detections. Their Python is never read."""

from counterplay.formats.coverage.rules.entry import (
    Entry,
    Keys,
    blocks,
    ids_in,
    is_on,
    keys_of,
    text,
    texts,
    why_stopped,
    word,
)
from counterplay.formats.coverage.rules.platforms import placed

GENERIC = ("custom.", "ocsf.")


def entry(keys: Keys) -> Entry | None:
    if (kind := word(keys.get("analysistype"))) not in (
        "rule",
        "scheduled_rule",
        "correlation_rule",
        "policy",
    ):
        return None
    id_, logs = text(keys.get("ruleid") or keys.get("policyid")), texts(keys.get("logtypes"))
    title = text(keys.get("displayname")) or id_
    # Nearly all of Panther's own log types that we do not know are the audit logs of hosted services.
    known = [log if placed([log], title="") or word(log).startswith(GENERIC) else "SaaS" for log in logs]
    steps = [
        step
        for detection in blocks(keys.get("detection"))
        for step in blocks(detection.get("sequence") or detection.get("group"))
    ]
    parts = {word(step.get("ruleid")): not is_on(step, "absence", default=False) for step in steps}
    return Entry(
        format="Panther",
        title=title,
        id=word(id_),
        techniques=ids_in(keys_of(keys.get("reports")).get("mitre att&ck")),
        logs=logs,
        platforms=placed(known, texts(keys.get("scheduledqueries")), title=title),
        why_stopped="policies, which check settings" if kind == "policy" else why_stopped(keys),
        why_quiet="" if is_on(keys, "createalert") else "set to create no alert",
        parts=parts if kind == "correlation_rule" else None,
    )

"""Attack Flow 2.0 as a STIX 2.1 bundle. It holds exactly one flow, so several graphs are its branches."""

import json
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from counterplay.graphs.results import AttackGraph
from counterplay.knowledge.attack import Attack

# What the Attack Flow project has published about its extension.
EXTENSION = "extension-definition--fb9c968a-745b-4ade-9b25-c324172197f4"
EXTENSION_AUTHOR = "identity--d673f8cb-c168-42da-8ed4-0cb26725f86c"
EXTENSION_DATE = "2022-08-02T19:34:35.143Z"
SCHEMA = "https://center-for-threat-informed-defense.github.io/attack-flow/stix/attack-flow-schema-2.0.0.json"


def flow_bundle(name: str, description: str, graphs: Sequence[AttackGraph], attack: Attack) -> str:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    tactic_ids = {tactic.key: tactic.id for tactic in attack.tactics}

    def in_flow(type_: str, **properties: Any) -> dict[str, Any]:
        extensions = {EXTENSION: {"extension_type": "new-sdo"}}
        return _object(f"{type_}--{uuid.uuid4()}", now, extensions=extensions, **properties)

    starts, all_actions = [], []
    for graph in graphs:
        actions = [
            in_flow(
                "attack-action",
                name=attack.full_name(node.technique),
                technique_id=node.technique,
                tactic_id=tactic_ids[node.tactic],
            )
            for node in graph.nodes
        ]
        for tail, head in graph.edges:
            actions[tail].setdefault("effect_refs", []).append(actions[head]["id"])
        starts.append(actions[0]["id"])
        all_actions += actions
    author = _object(f"identity--{uuid.uuid4()}", now, name="Counterplay", identity_class="system")
    flow = in_flow(
        "attack-flow",
        name=name,
        description=description,
        scope="emulation-plan",
        start_refs=starts,
        created_by_ref=author["id"],
    )
    objects = [*_extension(), author, flow, *all_actions]
    return (
        json.dumps({"type": "bundle", "id": f"bundle--{uuid.uuid4()}", "objects": objects}, indent=1) + "\n"
    )


def _extension() -> list[dict[str, Any]]:
    centre = "MITRE Center for Threat-Informed Defense"
    return [
        _object(
            EXTENSION,
            EXTENSION_DATE,
            name="Attack Flow",
            created_by_ref=EXTENSION_AUTHOR,
            schema=SCHEMA,
            version="2.0.0",
            extension_types=["new-sdo"],
        ),
        _object(EXTENSION_AUTHOR, EXTENSION_DATE, name=centre, identity_class="organization"),
    ]


def _object(id_: str, date: str, **properties: Any) -> dict[str, Any]:
    common = {"type": id_.partition("--")[0], "id": id_, "spec_version": "2.1"}
    return common | {"created": date, "modified": date} | properties

"""Counterplay's own files for nets and strategies.

Nets and rules are TOML, whose keys are the fields of the records in `nets.model.net`. A neural strategy is
safetensors: a tensor for each layer, and the rest as JSON in the metadata.
"""

from collections import Counter
from typing import Any, get_args

import msgspec
import numpy as np
import tomli_w

from counterplay.core.errors import InputError, Problems, quoted, require_choice
from counterplay.core.io.files import StrPath, check_format, convert, parse_toml, stamped
from counterplay.core.io.seals import Kind
from counterplay.formats.stored.tensors import read_tensors, tensors_to_bytes
from counterplay.formats.tables.cells import folded
from counterplay.nets.model.actions import Actions, Policy
from counterplay.nets.model.net import ChangeCost, Net, Place, Player, Strategy, Transition

NET_FORMAT, NET_VERSION = "counterplay-net", 1
STRATEGY_FORMAT, STRATEGY_VERSION = "counterplay-strategy", 1
POLICY_FORMAT, POLICY_VERSION = "counterplay-policy", 1

SECTIONS: dict[str, type[msgspec.Struct]] = {"places": Place, "transitions": Transition, "players": Player}
ARC_KEYS = ("inputs", "outputs", "inhibitors")
LIST_KEYS = (*ARC_KEYS, "paid_by", "observes", "goals")


def net_from_toml(text: str) -> Net:
    body = _lower_keys(check_format(_parse(text), NET_FORMAT, NET_VERSION))
    with Problems() as problems:
        for section, record in SECTIONS.items():
            items = body.get(section, [])
            if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                problems.add(section, f"write each one as a [[{section}]] table with a name.")
                continue
            body[section] = []
            for number, item in enumerate(map(_lower_keys, items), 1):
                with problems.at(f"{section.removesuffix('s')} {quoted(item.get('name', number))}"):
                    body[section].append(_record(_spelt_out(item), record))
    if isinstance(body.get("cost"), str):
        body["cost"] = folded(body["cost"])
        require_choice("cost", body["cost"], get_args(ChangeCost))
    return _record(body, Net)


def strategy_from_toml(text: str) -> Strategy:
    return _record(check_format(_parse(text), STRATEGY_FORMAT, STRATEGY_VERSION), Strategy)


def net_to_toml(net: Net) -> str:
    body = msgspec.to_builtins(net)
    sections = {section: body.pop(section, ()) for section in ("players", "places", "transitions")}
    parts = [tomli_w.dumps(stamped(NET_FORMAT, NET_VERSION, body))]
    # A table an item, with dotted keys, reads like a net that a person wrote; tomli-w alone would nest them.
    for section, items in sections.items():
        for item in items:
            rules = item.pop("strategy", ())
            parts.append(f"[[{section}]]\n{_key_lines(item)}")
            parts += [f"[[{section}.strategy]]\n{_key_lines(rule)}" for rule in rules]
    return "\n".join(parts)


def strategy_to_toml(strategy: Strategy) -> str:
    body = msgspec.to_builtins(strategy)
    rules = [f"[[rules]]\n{_key_lines(dict(reversed(rule.items())))}" for rule in body.pop("rules", ())]
    return "\n".join([tomli_w.dumps(stamped(STRATEGY_FORMAT, STRATEGY_VERSION, body)), *rules])


def _key_lines(item: dict[str, Any]) -> str:
    def line(key: str, value: object) -> str:
        if isinstance(value, dict):
            return (
                f"{key} = {{ {', '.join(line(name, weight).strip() for name, weight in value.items())} }}\n"
            )
        return tomli_w.dumps({key: value})

    return "".join(line(key, value) for key, value in item.items())


def _parse(text: str) -> dict[str, Any]:
    return _lower_keys(parse_toml(text))


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.strip().casefold(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise InputError(f"two keys differ only in letter case, among {quoted(', '.join(table))}.")
    return lowered


def _spelt_out(item: dict[str, Any]) -> dict[str, Any]:
    """One name is short for a list of one, and a list of places for arcs of weight 1."""
    item = item | {key: [item[key]] for key in LIST_KEYS if isinstance(item.get(key), str)}
    return item | {
        key: dict(Counter(map(str, item[key]))) for key in ARC_KEYS if isinstance(item.get(key), list)
    }


def _record[Record: msgspec.Struct](table: dict[str, Any], record: type[Record]) -> Record:
    with Problems() as problems:
        for key in table:
            if key not in record.__struct_fields__:
                problems.add_unknown("keys", "key", key, record.__struct_fields__)
    return convert(table, record)


class _PolicyHeader(msgspec.Struct, forbid_unknown_fields=True):
    player: str
    observes: tuple[str, ...]
    controls: tuple[str, ...]
    actions: Actions


def policy_to_bytes(policy: Policy) -> bytes:
    header = _PolicyHeader(policy.player, policy.observes, policy.controls, policy.actions)
    layers = {f"layer{at}": layer.astype(np.float32) for at, layer in enumerate(policy.layers)}
    return tensors_to_bytes(POLICY_FORMAT, POLICY_VERSION, header, layers, Kind.STRATEGY)


def read_policy(path: StrPath) -> Policy:
    header, tensors = read_tensors(path, POLICY_FORMAT, POLICY_VERSION)
    names = [f"layer{at}" for at in range(len(tensors))]
    if tensors.keys() != set(names):
        raise InputError("the weights are damaged: a layer is missing.")
    layers = tuple(tensors[name].astype(np.float32) for name in names)
    return Policy(**msgspec.structs.asdict(convert(header, _PolicyHeader)), layers=layers)

"""A neural strategy as safetensors: a tensor for each layer, and the rest as JSON in the metadata."""

import json
import os

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from counterplay.core.errors import InputError
from counterplay.core.files import StrPath, check_format, convert, parse_json
from counterplay.nets.actions import Actions, Policy

FORMAT, VERSION = "counterplay-policy", 1


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    player: str
    observes: tuple[str, ...]
    controls: tuple[str, ...]
    actions: Actions


def looks_like_safetensors(data: bytes) -> bool:
    """It opens with the length of its JSON header, in eight bytes."""
    return data[4:9] == b"\0\0\0\0{"


def policy_to_bytes(policy: Policy) -> bytes:
    header = msgspec.to_builtins(_Header(policy.player, policy.observes, policy.controls, policy.actions))
    layers = {f"layer{at}": np.ascontiguousarray(layer, np.float32) for at, layer in enumerate(policy.layers)}
    return save(layers, {"counterplay": json.dumps({"format": FORMAT, "version": VERSION, **header})})


def read_policy(path: StrPath) -> Policy:
    try:
        with safe_open(os.fspath(path), "numpy") as file:
            document = parse_json((file.metadata() or {}).get("counterplay", "{}"))
            header = convert(check_format(document, FORMAT, VERSION), _Header)
            layers = tuple(file.get_tensor(f"layer{at}").astype(np.float32) for at in range(len(file.keys())))
    except (SafetensorError, TypeError) as error:
        raise InputError(f"the weights are truncated or damaged ({error}).") from None
    return Policy(**msgspec.structs.asdict(header), layers=layers)

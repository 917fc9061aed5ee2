"""A neural strategy as safetensors: a tensor for each layer, and the rest as JSON in the metadata."""

import msgspec
import numpy as np

from counterplay.core.errors import InputError
from counterplay.core.io.files import StrPath, convert
from counterplay.core.io.seals import Kind
from counterplay.formats.stored.tensors import read_tensors, tensors_to_bytes
from counterplay.nets.model.actions import Actions, Policy

FORMAT, VERSION = "counterplay-policy", 1


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    player: str
    observes: tuple[str, ...]
    controls: tuple[str, ...]
    actions: Actions


def policy_to_bytes(policy: Policy) -> bytes:
    header = _Header(policy.player, policy.observes, policy.controls, policy.actions)
    layers = {f"layer{at}": layer.astype(np.float32) for at, layer in enumerate(policy.layers)}
    return tensors_to_bytes(FORMAT, VERSION, header, layers, Kind.STRATEGY)


def read_policy(path: StrPath) -> Policy:
    header, tensors = read_tensors(path, FORMAT, VERSION)
    names = [f"layer{at}" for at in range(len(tensors))]
    if tensors.keys() != set(names):
        raise InputError("the weights are damaged: a layer is missing.")
    layers = tuple(tensors[name].astype(np.float32) for name in names)
    return Policy(**msgspec.structs.asdict(convert(header, _Header)), layers=layers)

"""Arrays as safetensors, with the rest as JSON in the metadata. Loading one runs no code."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from counterplay.core.errors import InputError
from counterplay.core.io.files import StrPath, check_format, convert, parse_json, read_bytes, stamped
from counterplay.core.io.outputs import write_atomically
from counterplay.core.io.seals import BLANK, Kind, sealed


def looks_like_safetensors(data: bytes) -> bool:
    """It opens with the length of its JSON header, in eight bytes."""
    return data[4:9] == b"\0\0\0\0{"


def tensors_to_bytes(
    name: str, version: int, header: object, tensors: Mapping[str, NDArray[Any]], kind: Kind
) -> bytes:
    document = stamped(name, version, header) | {"seal": BLANK}
    arrays = {key: np.asarray(array, order="C") for key, array in tensors.items()}
    return sealed(save(arrays, {"counterplay": json.dumps(document)}), kind)


def read_tensors(path: StrPath, name: str, version: int) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    try:
        with safe_open(os.fspath(path), "numpy") as file:
            header = check_format(parse_json((file.metadata() or {}).get("counterplay", "{}")), name, version)
            return header, {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise InputError(f"the weights are truncated or damaged ({error}).") from None


def write_weighted(record: msgspec.Struct, path: StrPath, name: str, version: int, kind: Kind) -> None:
    """A record whose field `weights` holds its arrays."""
    header = msgspec.structs.asdict(record)
    weights = header.pop("weights")
    write_atomically({Path(path): tensors_to_bytes(name, version, header, weights, kind)})


def read_weighted[Weighted: msgspec.Struct](
    path: StrPath, name: str, version: int, record: type[Weighted]
) -> Weighted:
    if not looks_like_safetensors(read_bytes(path)):
        raise InputError(
            "this is not a safetensors file. Give a file that `train` wrote; no pickle is loaded."
        )
    header, weights = read_tensors(path, name, version)
    return msgspec.structs.replace(convert(header | {"weights": {}}, record), weights=weights)

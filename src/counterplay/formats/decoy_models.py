"""A trained decoy model, and the checkpoint of one in training."""

from pathlib import Path
from typing import Any

import msgspec

from counterplay.core.errors import InputError, in_file
from counterplay.core.files import StrPath, convert, read_bytes, write_atomically
from counterplay.decoys.path_reward.model import Checkpoint, DecoyModel, Tensors
from counterplay.formats.tensors import looks_like_safetensors, read_tensors, tensors_to_bytes

MODEL_FORMAT, MODEL_VERSION = "counterplay-decoy-model", 1
CHECKPOINT_FORMAT, CHECKPOINT_VERSION = "counterplay-decoy-checkpoint", 1


def write_decoy_model(model: DecoyModel, path: StrPath) -> None:
    _write(model, path, MODEL_FORMAT, MODEL_VERSION)


def read_decoy_model(path: StrPath) -> DecoyModel:
    with in_file(path):
        header, weights = _read(path, MODEL_FORMAT, MODEL_VERSION)
        model = convert(header, DecoyModel)
        model.design.check()
        return msgspec.structs.replace(model, weights=weights)


class CheckpointFile:
    """Keeps a run's last epoch. It is never overwritten by another run."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)

    @classmethod
    def beside(cls, model: StrPath) -> "CheckpointFile":
        return cls(f"{model}.checkpoint")

    def load(self, run: str) -> Checkpoint | None:
        if not self.path.exists():
            return None
        with in_file(self.path):
            header, weights = _read(self.path, CHECKPOINT_FORMAT, CHECKPOINT_VERSION)
            saved = msgspec.structs.replace(convert(header, Checkpoint), weights=weights)
            if saved.run != run:
                raise InputError(
                    "this is the checkpoint of a run with other games or settings. Repeat that run's "
                    "command to finish it, delete this file, or choose another --out."
                )
            return saved

    def save(self, checkpoint: Checkpoint) -> None:
        _write(checkpoint, self.path, CHECKPOINT_FORMAT, CHECKPOINT_VERSION)


def _write(record: DecoyModel | Checkpoint, path: StrPath, name: str, version: int) -> None:
    header = msgspec.structs.asdict(record)
    weights = header.pop("weights")
    write_atomically({Path(path): tensors_to_bytes(name, version, header, weights)})


def _read(path: StrPath, name: str, version: int) -> tuple[dict[str, Any], Tensors]:
    if not looks_like_safetensors(read_bytes(path)):
        raise InputError(
            "this is not a safetensors file. Give a file from `decoys train`; no pickle is loaded."
        )
    header, weights = read_tensors(path, name, version)
    return header | {"weights": {}}, weights

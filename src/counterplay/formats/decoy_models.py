"""A trained decoy model."""

from counterplay.core.errors import in_file
from counterplay.core.files import StrPath
from counterplay.core.seals import Kind
from counterplay.decoys.path_reward.model import DecoyModel
from counterplay.formats.tensors import read_weighted, write_weighted

FORMAT, VERSION = "counterplay-decoy-model", 1


def write_decoy_model(model: DecoyModel, path: StrPath) -> None:
    write_weighted(model, path, FORMAT, VERSION, Kind.DECOY_MODEL)


def read_decoy_model(path: StrPath) -> DecoyModel:
    with in_file(path):
        return read_weighted(path, FORMAT, VERSION, DecoyModel)

"""A trained generator of attack graphs."""

import numpy as np

from counterplay.chains.graphs.conditioned import SHAPES
from counterplay.chains.graphs.model import Gcdq, GraphModel
from counterplay.core.errors import InputError, in_file
from counterplay.core.files import StrPath
from counterplay.core.seals import Kind
from counterplay.formats.tensors import read_weighted, write_weighted

FORMAT, VERSION = "counterplay-graph-model", 1


def write_graph_model(model: GraphModel, path: StrPath) -> None:
    write_weighted(model, path, FORMAT, VERSION, Kind.GRAPH_MODEL)


def read_graph_model(path: StrPath) -> GraphModel:
    with in_file(path):
        model = read_weighted(path, FORMAT, VERSION, GraphModel)
        if not _holds_together(model):
            raise InputError("the model is damaged: its parts do not fit each other. Train it again.")
        return model


def _holds_together(model: GraphModel) -> bool:
    if order := model.order:
        rows = (*order.steps, order.first)
        if {len(order.steps), *map(len, rows)} != {len(order.tactics)} or not np.min(rows, initial=0) >= 0:
            return False
    if any(not 0 <= end < len(at.nodes) for at in model.incidents for edge in at.edges for end in edge):
        return False
    if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in model.weights.values()):
        return False
    if isinstance(model.settings, Gcdq):
        return bool(model.rounds and model.rounds[-1].trials) and len(model.nodes) == len(model.detection)
    return {name: array.shape for name, array in model.weights.items()} == SHAPES and not model.rounds

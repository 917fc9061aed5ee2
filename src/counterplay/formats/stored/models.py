"""Trained models: generators of attack graphs, and placers of decoys."""

import numpy as np

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import StrPath
from counterplay.core.io.seals import Kind
from counterplay.decoys.path_reward.model import DecoyModel
from counterplay.formats.stored.tensors import read_weighted, write_weighted
from counterplay.graphs.model import SHAPES, Gcdq, GraphModel

GRAPH_FORMAT, GRAPH_VERSION = "counterplay-graph-model", 1
DECOY_FORMAT, DECOY_VERSION = "counterplay-decoy-model", 1


@checked
def write_graph_model(model: GraphModel, path: StrPath) -> None:
    """Save a generator of attack graphs, as a safetensors file.

    Args:
        model: What `train_generator` or `train_gcdq` returned.
        path: The file to write.
    """
    write_weighted(model, path, GRAPH_FORMAT, GRAPH_VERSION, Kind.GRAPH_MODEL)


@checked
def read_graph_model(path: StrPath) -> GraphModel:
    """Read a generator of attack graphs. The file holds no code, and reading it runs none.

    Args:
        path: A file from `write_graph_model`.

    Returns:
        The model, for `generate_graphs` or `evaluate_generator`.
    """
    with in_file(path):
        model = read_weighted(path, GRAPH_FORMAT, GRAPH_VERSION, GraphModel)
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


@checked
def write_decoy_model(model: DecoyModel, path: StrPath) -> None:
    """Save a model that places decoys, as a safetensors file.

    Args:
        model: What `train_decoy_model` returned.
        path: The file to write.
    """
    write_weighted(model, path, DECOY_FORMAT, DECOY_VERSION, Kind.DECOY_MODEL)


@checked
def read_decoy_model(path: StrPath) -> DecoyModel:
    """Read a model that places decoys. The file holds no code, and reading it runs none.

    Args:
        path: A file from `write_decoy_model`.

    Returns:
        The model, for `predict_decoy` or `score_decoy_model`.
    """
    with in_file(path):
        return read_weighted(path, DECOY_FORMAT, DECOY_VERSION, DecoyModel)

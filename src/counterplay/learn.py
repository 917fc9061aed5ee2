"""For research: training and scoring models, their data, and the papers' reproductions."""

from typing import TYPE_CHECKING

from counterplay.core.lazy import installed, load

if TYPE_CHECKING:
    from counterplay.decoys.learn.predict import predict_decoy, score_decoy_model
    from counterplay.decoys.learn.train import train_decoy_model
    from counterplay.decoys.path_reward.dataset import DecoyGames, decoy_games
    from counterplay.decoys.path_reward.model import DecoyModel, Design, Training
    from counterplay.decoys.path_reward.topologies import random_games
    from counterplay.formats.mitre.attack_flow import read_flows
    from counterplay.formats.stored.checkpoints import CheckpointFile
    from counterplay.formats.stored.decoy_games import read_decoy_games, write_decoy_games
    from counterplay.formats.stored.models import (
        read_decoy_model,
        read_graph_model,
        write_decoy_model,
        write_graph_model,
    )
    from counterplay.formats.tables.technique_costs import read_reward_terms
    from counterplay.graphs.evaluate import evaluate_generator
    from counterplay.graphs.learn.conditioned import train_generator
    from counterplay.graphs.learn.gcdq import train_gcdq
    from counterplay.graphs.model import Conditioned, Gcdq, GraphModel, RewardTerm
    from counterplay.graphs.order import learn_order
    from counterplay.graphs.results import GraphEvaluation, LearnedOrder
    from counterplay.reproduce.chains.run import reproduce_chains
    from counterplay.reproduce.decoys.run import reproduce_decoys
    from counterplay.reproduce.nets.run import reproduce_nets

__all__ = [
    "CheckpointFile",
    "Conditioned",
    "DecoyGames",
    "DecoyModel",
    "Design",
    "Gcdq",
    "GraphEvaluation",
    "GraphModel",
    "LearnedOrder",
    "RewardTerm",
    "Training",
    "decoy_games",
    "evaluate_generator",
    "learn_order",
    "predict_decoy",
    "random_games",
    "read_decoy_games",
    "read_decoy_model",
    "read_flows",
    "read_graph_model",
    "read_reward_terms",
    "reproduce_chains",
    "reproduce_decoys",
    "reproduce_nets",
    "score_decoy_model",
    "train_decoy_model",
    "train_gcdq",
    "train_generator",
    "write_decoy_games",
    "write_decoy_model",
    "write_graph_model",
]

_HOMES = {
    "chains.graphs.evaluate": ("GraphEvaluation", "evaluate_generator"),
    "chains.graphs.model": ("Conditioned", "Gcdq", "GraphModel"),
    "chains.graphs.order": ("LearnedOrder", "learn_order"),
    "chains.graphs.terms": ("RewardTerm",),
    "chains.learn.conditioned": ("train_generator",),
    "chains.learn.gcdq": ("train_gcdq",),
    "decoys.learn.predict": ("predict_decoy", "score_decoy_model"),
    "decoys.learn.train": ("train_decoy_model",),
    "decoys.path_reward.dataset": ("DecoyGames", "decoy_games"),
    "decoys.path_reward.model": ("DecoyModel", "Design", "Training"),
    "decoys.path_reward.topologies": ("random_games",),
    "formats.attack_flow": ("read_flows",),
    "formats.checkpoints": ("CheckpointFile",),
    "formats.decoy_games": ("read_decoy_games", "write_decoy_games"),
    "formats.decoy_models": ("read_decoy_model", "write_decoy_model"),
    "formats.graph_models": ("read_graph_model", "write_graph_model"),
    "formats.technique_costs": ("read_reward_terms",),
    "reproduce.chains": ("reproduce_chains",),
    "reproduce.decoys": ("reproduce_decoys",),
    "reproduce.nets": ("reproduce_nets",),
}
_NEEDS = {
    **dict.fromkeys(("predict_decoy", "score_decoy_model"), ("learn", "torch")),
    **dict.fromkeys(("train_gcdq", "train_generator"), ("learn", "torch", "sklearn")),
    "train_decoy_model": ("learn", "torch", "pytorch_optimizer"),
}
__all__[:] = installed(__all__, _NEEDS)


def __getattr__(name: str) -> object:
    return load(name, _HOMES, _NEEDS, __name__)


def __dir__() -> list[str]:
    return __all__

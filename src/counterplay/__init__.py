"""Counterplay tells a defender where the next unit of defence should go.

Names load on first use, so that importing the package, and `counterplay --help`, stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from counterplay.assess.assessment import Assessment, read_assessment
    from counterplay.assess.chain_net import PlaySettings, net_from_chain
    from counterplay.assess.run import run_assessment, run_demo
    from counterplay.chains.fix import FixPlan, fix_first
    from counterplay.chains.rank import Ranking, rank_chains
    from counterplay.core.errors import InputError
    from counterplay.decoys.evaluate import DecoyEvaluation, evaluate_decoys
    from counterplay.decoys.learn.predict import predict_decoy, score_decoy_model
    from counterplay.decoys.learn.train import train_decoy_model
    from counterplay.decoys.network import AttackerKind, Edge, Network, Node
    from counterplay.decoys.own import OwnDecoys, decoys_on
    from counterplay.decoys.path_reward.dataset import DecoyGames, decoy_games
    from counterplay.decoys.path_reward.game import Payoffs
    from counterplay.decoys.path_reward.model import DecoyModel, Design, Training
    from counterplay.decoys.path_reward.topologies import random_games
    from counterplay.decoys.place import place_decoys
    from counterplay.decoys.plan import DecoyPlan
    from counterplay.formats.attack_stix import read_attack
    from counterplay.formats.coverage import read_coverage
    from counterplay.formats.decoy_games import read_decoy_games, write_decoy_games
    from counterplay.formats.decoy_models import CheckpointFile, read_decoy_model, write_decoy_model
    from counterplay.formats.nets import read_net, read_strategy, write_net, write_strategy
    from counterplay.formats.networks import network_from_node_link, read_network
    from counterplay.formats.networks.placements import read_placement
    from counterplay.knowledge.attack import Attack
    from counterplay.knowledge.coverage import Coverage, coverage_from_scores
    from counterplay.nets.actions import Actions, Policy
    from counterplay.nets.check import NetCheck, check_net
    from counterplay.nets.envs.parallel import NetParallelEnv
    from counterplay.nets.envs.single import NetEnv
    from counterplay.nets.envs.vector import NetVectorEnv
    from counterplay.nets.exact.solve import Solution, solve
    from counterplay.nets.learn.vec_env import NetVecEnv
    from counterplay.nets.net import Net, Place, Player, Rule, Strategy, Transition
    from counterplay.nets.sensitivity import Sensitivity, sensitivity
    from counterplay.nets.simulate import Simulation, simulate
    from counterplay.nets.strategies.equilibrium import Equilibrium, find_equilibrium
    from counterplay.nets.strategies.moves import moves_of
    from counterplay.nets.strategies.optimize import Optimized, optimize
    from counterplay.report.net_drawing import draw_net
    from counterplay.report.page import write_report
    from counterplay.reproduce.decoys import reproduce_decoys
    from counterplay.reproduce.nets import reproduce_nets

__all__ = [
    "Actions",
    "Assessment",
    "Attack",
    "AttackerKind",
    "CheckpointFile",
    "Coverage",
    "DecoyEvaluation",
    "DecoyGames",
    "DecoyModel",
    "DecoyPlan",
    "Design",
    "Edge",
    "Equilibrium",
    "FixPlan",
    "InputError",
    "Net",
    "NetCheck",
    "NetEnv",
    "NetParallelEnv",
    "NetVecEnv",
    "NetVectorEnv",
    "Network",
    "Node",
    "Optimized",
    "OwnDecoys",
    "Payoffs",
    "Place",
    "PlaySettings",
    "Player",
    "Policy",
    "Ranking",
    "Rule",
    "Sensitivity",
    "Simulation",
    "Solution",
    "Strategy",
    "Training",
    "Transition",
    "check_net",
    "coverage_from_scores",
    "decoy_games",
    "decoys_on",
    "draw_net",
    "evaluate_decoys",
    "find_equilibrium",
    "fix_first",
    "moves_of",
    "net_from_chain",
    "network_from_node_link",
    "optimize",
    "place_decoys",
    "predict_decoy",
    "random_games",
    "rank_chains",
    "read_assessment",
    "read_attack",
    "read_coverage",
    "read_decoy_games",
    "read_decoy_model",
    "read_net",
    "read_network",
    "read_placement",
    "read_strategy",
    "reproduce_decoys",
    "reproduce_nets",
    "run_assessment",
    "run_demo",
    "score_decoy_model",
    "sensitivity",
    "simulate",
    "solve",
    "train_decoy_model",
    "write_decoy_games",
    "write_decoy_model",
    "write_net",
    "write_report",
    "write_strategy",
]

_HOMES = {
    "assess.assessment": ("Assessment", "read_assessment"),
    "assess.chain_net": ("PlaySettings", "net_from_chain"),
    "assess.run": ("run_assessment", "run_demo"),
    "chains.fix": ("FixPlan", "fix_first"),
    "chains.rank": ("Ranking", "rank_chains"),
    "core.errors": ("InputError",),
    "decoys.evaluate": ("DecoyEvaluation", "evaluate_decoys"),
    "decoys.learn.predict": ("predict_decoy", "score_decoy_model"),
    "decoys.learn.train": ("train_decoy_model",),
    "decoys.network": ("AttackerKind", "Edge", "Network", "Node"),
    "decoys.own": ("OwnDecoys", "decoys_on"),
    "decoys.path_reward.dataset": ("DecoyGames", "decoy_games"),
    "decoys.path_reward.game": ("Payoffs",),
    "decoys.path_reward.model": ("DecoyModel", "Design", "Training"),
    "decoys.path_reward.topologies": ("random_games",),
    "decoys.place": ("place_decoys",),
    "decoys.plan": ("DecoyPlan",),
    "formats.attack_stix": ("read_attack",),
    "formats.coverage": ("read_coverage",),
    "formats.decoy_games": ("read_decoy_games", "write_decoy_games"),
    "formats.decoy_models": ("CheckpointFile", "read_decoy_model", "write_decoy_model"),
    "formats.nets": ("read_net", "read_strategy", "write_net", "write_strategy"),
    "formats.networks": ("network_from_node_link", "read_network"),
    "formats.networks.placements": ("read_placement",),
    "knowledge.attack": ("Attack",),
    "knowledge.coverage": ("Coverage", "coverage_from_scores"),
    "nets.actions": ("Actions", "Policy"),
    "nets.check": ("NetCheck", "check_net"),
    "nets.envs.parallel": ("NetParallelEnv",),
    "nets.envs.single": ("NetEnv",),
    "nets.envs.vector": ("NetVectorEnv",),
    "nets.exact.solve": ("Solution", "solve"),
    "nets.learn.vec_env": ("NetVecEnv",),
    "nets.net": ("Net", "Place", "Player", "Rule", "Strategy", "Transition"),
    "nets.sensitivity": ("Sensitivity", "sensitivity"),
    "nets.simulate": ("Simulation", "simulate"),
    "nets.strategies.equilibrium": ("Equilibrium", "find_equilibrium"),
    "nets.strategies.moves": ("moves_of",),
    "nets.strategies.optimize": ("Optimized", "optimize"),
    "report.net_drawing": ("draw_net",),
    "report.page": ("write_report",),
    "reproduce.decoys": ("reproduce_decoys",),
    "reproduce.nets": ("reproduce_nets",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

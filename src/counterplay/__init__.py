"""Counterplay tells a defender where the next unit of defence should go."""

from typing import TYPE_CHECKING

from counterplay import learn
from counterplay.core.lazy import installed, load

if TYPE_CHECKING:
    from counterplay.assess.diff import Diff, diff_assessments
    from counterplay.assess.edge_detection import with_coverage
    from counterplay.assess.from_files import read_recipe, run_demo, run_recipe
    from counterplay.assess.recipe import Recipe
    from counterplay.assess.results import Assessment, Prices, Spending, read_assessment
    from counterplay.assess.run import run_assessment
    from counterplay.assess.spending import share_budget
    from counterplay.builders.capec import net_from_capec
    from counterplay.builders.catalogue import simulate_catalogue
    from counterplay.builders.chain import net_from_chain
    from counterplay.builders.settings import PlaySettings
    from counterplay.chains.fix import fix_first
    from counterplay.chains.rank import rank_chains
    from counterplay.chains.results import FixPlan, Ranking
    from counterplay.core.errors import InputError
    from counterplay.decoys.evaluate import evaluate_decoys
    from counterplay.decoys.network import AttackerKind, Edge, Network, Node
    from counterplay.decoys.own import OwnDecoys, decoys_on
    from counterplay.decoys.path_reward.game import Payoffs
    from counterplay.decoys.place import place_decoys
    from counterplay.decoys.results import DecoyEvaluation, DecoyPlan
    from counterplay.formats.coverage.read import read_coverage
    from counterplay.formats.coverage.template import write_template
    from counterplay.formats.coverage.threat import read_threat
    from counterplay.formats.exports.export import export
    from counterplay.formats.mitre.attack_stix import read_attack
    from counterplay.formats.mitre.capec import read_capec
    from counterplay.formats.mitre.downloads import update_attack
    from counterplay.formats.nets.files import read_net, read_strategy, write_net, write_strategy
    from counterplay.formats.networks.placements import read_placement
    from counterplay.formats.networks.read import network_from_node_link, read_network
    from counterplay.graphs.generate import generate_graphs
    from counterplay.graphs.results import AttackGraph, Generated, merge_graphs
    from counterplay.knowledge.attack import Attack
    from counterplay.knowledge.coverage import Coverage, coverage_from_scores
    from counterplay.nets.check import check_net
    from counterplay.nets.envs.parallel import NetParallelEnv
    from counterplay.nets.envs.single import NetEnv
    from counterplay.nets.envs.vector import NetVectorEnv
    from counterplay.nets.exact.solve import solve
    from counterplay.nets.learn.vec_env import NetVecEnv
    from counterplay.nets.model.actions import Actions, Policy
    from counterplay.nets.model.compose import compose_nets
    from counterplay.nets.model.net import Net, Place, Player, Rule, Strategy, Transition
    from counterplay.nets.results import Equilibrium, NetCheck, Optimized, Sensitivity, Simulation, Solution
    from counterplay.nets.sensitivity import sensitivity
    from counterplay.nets.simulation.simulate import simulate
    from counterplay.nets.strategies.equilibrium import find_equilibrium
    from counterplay.nets.strategies.moves import moves_of
    from counterplay.nets.strategies.optimize import optimize
    from counterplay.report.net_drawing import draw_net
    from counterplay.report.page import draw_report, write_report

__all__ = [
    "Actions",
    "Assessment",
    "Attack",
    "AttackGraph",
    "AttackerKind",
    "Coverage",
    "DecoyEvaluation",
    "DecoyPlan",
    "Diff",
    "Edge",
    "Equilibrium",
    "FixPlan",
    "Generated",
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
    "Prices",
    "Ranking",
    "Recipe",
    "Rule",
    "Sensitivity",
    "Simulation",
    "Solution",
    "Spending",
    "Strategy",
    "Transition",
    "check_net",
    "compose_nets",
    "coverage_from_scores",
    "decoys_on",
    "diff_assessments",
    "draw_net",
    "draw_report",
    "evaluate_decoys",
    "export",
    "find_equilibrium",
    "fix_first",
    "generate_graphs",
    "learn",
    "merge_graphs",
    "moves_of",
    "net_from_capec",
    "net_from_chain",
    "network_from_node_link",
    "optimize",
    "place_decoys",
    "rank_chains",
    "read_assessment",
    "read_attack",
    "read_capec",
    "read_coverage",
    "read_net",
    "read_network",
    "read_placement",
    "read_recipe",
    "read_strategy",
    "read_threat",
    "run_assessment",
    "run_demo",
    "run_recipe",
    "sensitivity",
    "share_budget",
    "simulate",
    "simulate_catalogue",
    "solve",
    "update_attack",
    "with_coverage",
    "write_net",
    "write_report",
    "write_strategy",
    "write_template",
]

_HOMES = {
    "assess.assessment": ("Assessment", "read_assessment"),
    "assess.capec_net": ("net_from_capec",),
    "assess.catalogue": ("simulate_catalogue",),
    "assess.chain_net": ("PlaySettings", "net_from_chain"),
    "assess.diff": ("Diff", "diff_assessments"),
    "assess.edge_detection": ("with_coverage",),
    "assess.from_files": ("read_recipe", "run_demo", "run_recipe"),
    "assess.recipe": ("Recipe",),
    "assess.run": ("run_assessment",),
    "assess.spending": ("Prices", "Spending", "share_budget"),
    "chains.fix": ("FixPlan", "fix_first"),
    "chains.graphs.generate": ("Generated", "generate_graphs"),
    "chains.graphs.graph": ("AttackGraph", "merge_graphs"),
    "chains.rank": ("Ranking", "rank_chains"),
    "core.errors": ("InputError",),
    "decoys.evaluate": ("DecoyEvaluation", "evaluate_decoys"),
    "decoys.network": ("AttackerKind", "Edge", "Network", "Node"),
    "decoys.own": ("OwnDecoys", "decoys_on"),
    "decoys.path_reward.game": ("Payoffs",),
    "decoys.place": ("place_decoys",),
    "decoys.plan": ("DecoyPlan",),
    "formats.attack_stix": ("read_attack",),
    "formats.capec_stix": ("read_capec",),
    "formats.coverage": ("read_coverage",),
    "formats.coverage.template": ("write_template",),
    "formats.coverage.threat": ("read_threat",),
    "formats.exports": ("export",),
    "formats.nets": ("read_net", "read_strategy", "write_net", "write_strategy"),
    "formats.networks": ("network_from_node_link", "read_network"),
    "formats.networks.placements": ("read_placement",),
    "formats.releases": ("update_attack",),
    "knowledge.attack": ("Attack",),
    "knowledge.coverage": ("Coverage", "coverage_from_scores"),
    "nets.actions": ("Actions", "Policy"),
    "nets.check": ("NetCheck", "check_net"),
    "nets.compose": ("compose_nets",),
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
    "report.page": ("draw_report", "write_report"),
}
_NEEDS = {"NetParallelEnv": ("pettingzoo", "pettingzoo"), "NetVecEnv": ("learn", "stable_baselines3")}
__all__[:] = installed(__all__, _NEEDS)


def __getattr__(name: str) -> object:
    return load(name, _HOMES, _NEEDS, __name__)


def __dir__() -> list[str]:
    return __all__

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
    from counterplay.decoys.network import Edge, Network, Node
    from counterplay.decoys.place import DecoyPlan, place_decoys
    from counterplay.formats.attack_stix import read_attack
    from counterplay.formats.coverage import read_coverage
    from counterplay.formats.nets import read_net, read_strategy, write_net
    from counterplay.formats.networks import network_from_node_link, read_network
    from counterplay.knowledge.attack import Attack
    from counterplay.knowledge.coverage import Coverage, coverage_from_scores
    from counterplay.nets.net import Net, Place, Player, Rule, Strategy, Transition
    from counterplay.nets.simulate import Simulation, simulate
    from counterplay.report.page import write_report

__all__ = [
    "Assessment",
    "Attack",
    "Coverage",
    "DecoyPlan",
    "Edge",
    "FixPlan",
    "InputError",
    "Net",
    "Network",
    "Node",
    "Place",
    "PlaySettings",
    "Player",
    "Ranking",
    "Rule",
    "Simulation",
    "Strategy",
    "Transition",
    "coverage_from_scores",
    "fix_first",
    "net_from_chain",
    "network_from_node_link",
    "place_decoys",
    "rank_chains",
    "read_assessment",
    "read_attack",
    "read_coverage",
    "read_net",
    "read_network",
    "read_strategy",
    "run_assessment",
    "run_demo",
    "simulate",
    "write_net",
    "write_report",
]

_HOMES = {
    "assess.assessment": ("Assessment", "read_assessment"),
    "assess.chain_net": ("PlaySettings", "net_from_chain"),
    "assess.run": ("run_assessment", "run_demo"),
    "chains.fix": ("FixPlan", "fix_first"),
    "chains.rank": ("Ranking", "rank_chains"),
    "core.errors": ("InputError",),
    "decoys.network": ("Edge", "Network", "Node"),
    "decoys.place": ("DecoyPlan", "place_decoys"),
    "formats.attack_stix": ("read_attack",),
    "formats.coverage": ("read_coverage",),
    "formats.nets": ("read_net", "read_strategy", "write_net"),
    "formats.networks": ("network_from_node_link", "read_network"),
    "knowledge.attack": ("Attack",),
    "knowledge.coverage": ("Coverage", "coverage_from_scores"),
    "nets.net": ("Net", "Place", "Player", "Rule", "Strategy", "Transition"),
    "nets.simulate": ("Simulation", "simulate"),
    "report.page": ("write_report",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

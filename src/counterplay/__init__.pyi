from . import learn as learn
from .assess.diff import Diff as Diff, diff_assessments as diff_assessments
from .assess.edge_detection import with_coverage as with_coverage
from .assess.from_files import read_recipe as read_recipe, run_demo as run_demo, run_recipe as run_recipe
from .assess.recipe import Recipe as Recipe
from .assess.results import (
    Assessment as Assessment,
    Prices as Prices,
    Spending as Spending,
    read_assessment as read_assessment,
)
from .assess.run import run_assessment as run_assessment
from .assess.spending import share_budget as share_budget
from .builders.capec import net_from_capec as net_from_capec
from .builders.catalogue import simulate_catalogue as simulate_catalogue
from .builders.chain import net_from_chain as net_from_chain
from .builders.settings import PlaySettings as PlaySettings
from .chains.backtest import backtest_plan as backtest_plan
from .chains.fix import fix_first as fix_first
from .chains.next_tests import next_tests as next_tests
from .chains.rank import rank_chains as rank_chains
from .chains.results import (
    Backtest as Backtest,
    FixPlan as FixPlan,
    Intrusion as Intrusion,
    IntrusionSet as IntrusionSet,
    NextTests as NextTests,
    Ranking as Ranking,
)
from .core.errors import InputError as InputError
from .decoys.evaluate import evaluate_decoys as evaluate_decoys
from .decoys.network import AttackerKind as AttackerKind, Edge as Edge, Network as Network, Node as Node
from .decoys.own import OwnDecoys as OwnDecoys, decoys_on as decoys_on
from .decoys.path_reward.game import Payoffs as Payoffs
from .decoys.place import place_decoys as place_decoys
from .decoys.results import DecoyEvaluation as DecoyEvaluation, DecoyPlan as DecoyPlan
from .draw import draw_net as draw_net
from .formats.coverage.read import read_coverage as read_coverage
from .formats.coverage.rules.read import read_library as read_library
from .formats.coverage.template import write_template as write_template
from .formats.coverage.threat import read_threat as read_threat
from .formats.exports.export import export as export
from .formats.intrusions.read import read_intrusions as read_intrusions
from .formats.mitre.attack_stix import read_attack as read_attack
from .formats.mitre.capec import read_capec as read_capec
from .formats.mitre.downloads import update_attack as update_attack
from .formats.nets.files import (
    read_net as read_net,
    read_strategy as read_strategy,
    write_net as write_net,
    write_strategy as write_strategy,
)
from .formats.networks.placements import read_placement as read_placement
from .formats.networks.read import (
    network_from_networkx as network_from_networkx,
    network_from_node_link as network_from_node_link,
    read_network as read_network,
)
from .graphs.generate import generate_graphs as generate_graphs
from .graphs.results import AttackGraph as AttackGraph, Generated as Generated, merge_graphs as merge_graphs
from .knowledge.attack import Attack as Attack
from .knowledge.coverage import Coverage as Coverage, coverage_from_scores as coverage_from_scores
from .knowledge.rules import Library as Library
from .nets.check import check_net as check_net
from .nets.envs.gym_envs import NetEnv as NetEnv, NetVectorEnv as NetVectorEnv
from .nets.envs.parallel import NetParallelEnv as NetParallelEnv
from .nets.exact.solve import solve as solve
from .nets.learn.vec_env import NetVecEnv as NetVecEnv
from .nets.model.actions import Actions as Actions, Policy as Policy
from .nets.model.compose import compose_nets as compose_nets
from .nets.model.net import (
    Net as Net,
    Place as Place,
    Player as Player,
    Rule as Rule,
    Strategy as Strategy,
    Transition as Transition,
)
from .nets.results import (
    Equilibrium as Equilibrium,
    NetCheck as NetCheck,
    Optimized as Optimized,
    Sensitivity as Sensitivity,
    Simulation as Simulation,
    Solution as Solution,
)
from .nets.sensitivity import sensitivity as sensitivity
from .nets.simulation.simulate import simulate as simulate
from .nets.strategies.equilibrium import find_equilibrium as find_equilibrium
from .nets.strategies.moves import moves_of as moves_of
from .nets.strategies.optimize import optimize as optimize
from .report.page import draw_report as draw_report, write_report as write_report

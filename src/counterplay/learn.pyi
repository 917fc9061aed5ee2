from .decoys.learn.predict import predict_decoy as predict_decoy, score_decoy_model as score_decoy_model
from .decoys.learn.train import train_decoy_model as train_decoy_model
from .decoys.path_reward.dataset import DecoyGames as DecoyGames, decoy_games as decoy_games
from .decoys.path_reward.model import DecoyModel as DecoyModel, Design as Design, Training as Training
from .decoys.path_reward.topologies import random_games as random_games
from .formats.mitre.attack_flow import read_flows as read_flows
from .formats.stored.checkpoints import CheckpointFile as CheckpointFile
from .formats.stored.decoy_games import (
    read_decoy_games as read_decoy_games,
    write_decoy_games as write_decoy_games,
)
from .formats.stored.models import (
    read_decoy_model as read_decoy_model,
    read_graph_model as read_graph_model,
    write_decoy_model as write_decoy_model,
    write_graph_model as write_graph_model,
)
from .formats.tables.technique_costs import read_reward_terms as read_reward_terms
from .graphs.evaluate import evaluate_generator as evaluate_generator
from .graphs.learn.conditioned import train_generator as train_generator
from .graphs.learn.gcdq import train_gcdq as train_gcdq
from .graphs.model import (
    Conditioned as Conditioned,
    Gcdq as Gcdq,
    GraphModel as GraphModel,
    RewardTerm as RewardTerm,
)
from .graphs.order import learn_order as learn_order
from .graphs.results import GraphEvaluation as GraphEvaluation, LearnedOrder as LearnedOrder
from .reproduce.chains.run import reproduce_chains as reproduce_chains
from .reproduce.decoys.run import reproduce_decoys as reproduce_decoys
from .reproduce.nets.run import reproduce_nets as reproduce_nets

"""Use a trained network, and hold it against the exact answer."""

import time
from collections.abc import Sequence

import msgspec
import numpy as np
import torch

from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats
from counterplay.core.errors import InputError, in_file, require_seed
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import DeviceName
from counterplay.core.training.device import choose_device, tensors_of
from counterplay.core.training.state import seeded
from counterplay.decoys.learn.batch import Batch, GameFamily
from counterplay.decoys.learn.placer import Placer
from counterplay.decoys.network import Network
from counterplay.decoys.path_reward.dataset import DecoyGames, sets_for_a_model, solve_exactly
from counterplay.decoys.path_reward.game import Payoffs, make_game, node_values
from counterplay.decoys.path_reward.model import DecoyModel, shape_of
from counterplay.decoys.path_reward.place import plan_of
from counterplay.decoys.path_reward.scores import grade, summarise
from counterplay.decoys.results import DecoyPlan, ModelScore
from counterplay.decoys.sites import draws_from

ARCS_A_BATCH = {"cpu": 8_000, "cuda": 500_000}
WORTH_PRINTING = 1e-4  # A softmax gives every arc some chance.


class Predictor:
    def __init__(self, model: DecoyModel, device: DeviceName = "auto") -> None:
        self.model, self.device = model, choose_device(device)
        with torch.device("meta"):
            expected = Placer(model.design, model.paths).state_dict()
        shapes = [
            {name: tuple(part.shape) for name, part in kept.items()} for kept in (expected, model.weights)
        ]
        if shapes[0] != shapes[1]:
            raise InputError("the model's weights do not fit its design. Train it again.")
        with seeded(0):
            self._placer = Placer(model.design, model.paths).to(self.device).eval()
        self._placer.load_state_dict(tensors_of(model.weights))

    def coverage(self, family: GameFamily, values: Floats) -> Floats:
        """From [game, node] to [game, arc]."""
        if self.model.topology not in (None, shape_of(family.topology)):
            raise InputError(
                "the model was trained on another topology, or on its nodes and edges in another order. "
                "One trained with `features='responses'` serves any."
            )
        arcs, parts = len(family.topology.tails), []
        size = max(ARCS_A_BATCH[self.device.type] // arcs, 1)
        with torch.inference_mode():
            for first in range(0, len(values), size):
                guess = self._placer(Batch([family], [values[first : first + size]], self.device))[-1]
                parts.append(guess.chances.T.double().cpu().numpy())
        chances = np.vstack(parts)
        if not np.isfinite(chances).all():
            raise InputError("the model gives no numbers on this network: its values or weights are extreme.")
        return np.asarray(chances[:, :arcs] / chances.sum(1, keepdims=True))


@checked
def predict_decoy(
    model: DecoyModel,
    network: Network,
    *,
    payoffs: Payoffs | None = None,
    device: DeviceName = "auto",
    seed: int | None = None,
) -> DecoyPlan:
    """Let a trained model place one decoy in the game of path reward.

    Args:
        model: A model from `train_decoy_model` or `read_decoy_model`.
        network: The network, or a NetworkX graph.
        payoffs: By default, those that the model learnt from.
        device: "cpu", "cuda", or "auto" for a GPU where there is one.
        seed: Makes the draw to deploy repeatable. By default it is fresh.

    Returns:
        The model's mix as a plan. Its `gap` is what the exact answer earns above it.
    """
    payoffs = payoffs or model.payoffs
    require_seed(seed)
    predictor = Predictor(model, device)
    with in_file(network.source):
        family, values = GameFamily(network, payoffs), node_values(network)[None]
        (coverage,) = predictor.coverage(family, values)
    kept = coverage * (coverage >= min(WORTH_PRINTING, coverage.max()))
    games = make_game(family.topology, values, payoffs, 1)
    (best,) = solve_exactly(games).certificate.ceiling
    plan = plan_of(
        network, games.at(0), kept * coverage.sum() / (kept.sum() or 1), float(best), family.notes, 1
    )
    return msgspec.structs.replace(plan, deploy=draws_from(plan.placements, 1, seed)[0])


@checked
def score_decoy_model(
    model: DecoyModel,
    games: DecoyGames | Sequence[DecoyGames],
    *,
    device: DeviceName = "auto",
    progress: Progress = silent,
) -> ModelScore:
    """Hold a model's mixes against the exact answers.

    Args:
        model: A model from `train_decoy_model` or `read_decoy_model`.
        games: One set of solved games with one decoy, or several sets.
        device: "cpu", "cuda", or "auto" for a GPU where there is one.
        progress: A function that is told the task and the share of it that is done.

    Returns:
        The model's accuracy and regret, beside those of always giving the mean mix.
    """
    predictor, sets = Predictor(model, device), sets_for_a_model(games)
    ours, trivial, seconds = [], [], 0.0
    for done, item in enumerate(sets):
        progress("Scoring the model", done / len(sets))
        family, started = GameFamily(item.network, item.payoffs), time.perf_counter()
        predicted = predictor.coverage(family, item.node_values)
        seconds += time.perf_counter() - started
        played, labels = (
            make_game(family.topology, item.node_values, item.payoffs, 1),
            item.coverage[:, family.topology.edge_of],
        )
        ours.append(grade(played, labels, item.value, predicted))
        trivial.append(grade(played, labels, item.value, np.broadcast_to(labels.mean(0), labels.shape)))
    return ModelScore(summarise(ours), summarise(trivial), sum(map(len, sets)), len(sets), seconds)

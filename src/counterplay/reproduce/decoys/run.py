"""The experiments of Osman, Nadeem, Hemida and Kamhoua, and one model for any topology."""

import re
from importlib import resources
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import msgspec

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import require_choice, require_seed
from counterplay.core.extras import require_extra
from counterplay.core.io.files import StrPath
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import DeviceName
from counterplay.decoys.path_reward.dataset import DecoyGames, decoy_games
from counterplay.decoys.path_reward.model import DecoyModel, Design, Training
from counterplay.decoys.path_reward.topologies import random_games
from counterplay.formats.networks.read import read_network
from counterplay.formats.stored.checkpoints import CheckpointFile
from counterplay.formats.stored.models import read_decoy_model, write_decoy_model
from counterplay.reproduce.decoys.results import PUBLISHED, TRANSFORMER, DecoysReproduction, Run
from counterplay.reproduce.decoys.timing import timings
from counterplay.reproduce.saving import figure_file, save_results

Scale = Literal["quick", "hour", "full"]

TRAINING_GAMES, TEST_GAMES = 80_000, 20_000
TEST_TOPOLOGIES = 200  # of each range of sizes
UNSEEN_NODES = (46, 80)
NOTES = {
    "quick": ("A quick run trains too briefly to judge the models by.",),
    "hour": ("This is what an hour of CPU allows. The paper trains for 100 epochs, as `scale='full'` does.",),
}
QUICK_SHARE = 0.05  # of the games
FULL_EPOCHS, FULL_BATCH = 100, 1024


class Case(NamedTuple):
    experiment: str
    name: str
    games: int
    design: Design
    training: Training

    @property
    def is_any_topology(self) -> bool:
        return self.experiment == "any topology"

    @property
    def file_name(self) -> str:
        return re.sub(r"\W+", "-", f"{self.experiment} {self.name} {self.games}").lower()


def _paper(experiment: str, name: str, games: int, epochs: int, design: Design) -> Case:
    return Case(experiment, name, games, design, Training(epochs, optimizer="lamb"))


# The models that are trained, with the epochs that fit an hour of CPU.
HEADLINE = _paper("table 1", TRANSFORMER, 80_000, 32, Design(features="matrix"))


CASES = (
    _paper("table 1", "GATv2", 80_000, 3, Design("gatv2", "roles")),
    HEADLINE,
    HEADLINE._replace(games=10_000),
    HEADLINE._replace(games=2_000),
    Case("table 1", "Graph Transformer, responses", 80_000, Design(), Training(16)),
    *(
        _paper("ablation", name, 80_000, 1, design)
        for name, design in {
            "GCN, roles": Design("gcn", "roles"),
            "GATv2, values": Design("gatv2", "values"),
            "GATv2, roles": Design("gatv2", "roles"),
            "GATv2, roles, raw": Design("gatv2", "roles", embed=False),
            "Graph Transformer, roles": Design(features="roles"),
            TRANSFORMER: Design(features="matrix"),
            f"{TRANSFORMER}, raw": Design(features="matrix", embed=False),
        }.items()
    ),
    Case("any topology", "trained on labels", 96_000, Design(), Training(1)),
    Case("any topology", "trained on the pay-off", 96_000, Design(), Training(1, loss="payoff")),
)


@checked
def reproduce_decoys(
    out: StrPath = defaults.REPRODUCE_OUT,
    *,
    scale: Scale | None = None,
    device: DeviceName = "auto",
    seed: int = defaults.SEED,
    force: bool = False,
    progress: Progress = silent,
) -> DecoysReproduction:
    """Run the experiments of the honeypot paper again, and train one model for any topology.

    Args:
        out: The folder for the results, the figures and the models. A stopped run goes on from the models
            there.
        scale: "quick" shows that everything runs, "hour" trains for about an hour of CPU, and "full" trains
            as long as the paper does. By default it is "full" on a GPU and "hour" on a CPU.
        device: Where PyTorch runs: "cpu", "cuda", or "auto" for a GPU if there is one.
        seed: The same seed gives the same games and models.
        force: Whether to overwrite files in `out` that Counterplay did not write, or that were edited since.
        progress: Called with a description of the work and the share of it that is done.

    Returns:
        The runs and timings, which are also saved as `decoys.json` in `out`.
    """
    require_extra("learn", "torch")
    from counterplay.core.training.device import choose_device
    from counterplay.decoys.learn.predict import score_decoy_model
    from counterplay.reproduce.decoys.figure import by_training_games

    require_seed(seed)
    used = choose_device(device).type
    scale = scale or ("full" if used == "cuda" else "hour")
    require_choice("the scale", scale, get_args(Scale))
    folder, share = Path(out), QUICK_SHARE if scale == "quick" else 1.0
    check_outputs([folder / "decoys.json", folder / "decoys.svg"], Kind.REPRODUCTION, force=force)
    data, runs, models = _Data(share, seed), [], {}
    for done, case in enumerate(CASES):

        def report(_step: str, part: float, case: Case = case, done: int = done) -> None:
            progress(f"{case.name}, {case.games:,} games", (done + part) / len(CASES))

        path = folder / "models" / f"{scale}-{seed}-{case.file_name}.safetensors"
        sets, training = data.training(case), _training(case, scale, seed)
        model = models[case] = _trained(sets, case, training, path, device, report)
        for label, tests in data.tests(case).items():
            score = score_decoy_model(model, tests, device=device)
            facts = sum(map(len, sets)), training.epochs, model.seconds
            runs.append(Run(case.experiment, case.name, *facts, label, score, str(path)))
    progress("Timing", 1.0)
    timed, figure = timings(models[HEADLINE], data.test, device), folder / "decoys.svg"
    result = DecoysReproduction(scale, used, tuple(runs), timed, PUBLISHED, str(figure), NOTES.get(scale, ()))
    save_results(result, folder / "decoys.json", {figure: figure_file(by_training_games(result))})
    return result


class _Data:
    def __init__(self, share: float, seed: int) -> None:
        self._share, self._seed = share, seed
        network = read_network(str(resources.files("counterplay.reproduce") / "topology.csv"))
        games = decoy_games(network, self._fewer(TRAINING_GAMES + TEST_GAMES), seed=seed)
        self._train, self.test = games[: -self._fewer(TEST_GAMES)], games[-self._fewer(TEST_GAMES) :]

    def training(self, case: Case) -> list[DecoyGames]:
        if not case.is_any_topology:
            return [self._train[: self._fewer(case.games)]]
        each = defaults.TOPOLOGY_GAMES
        return random_games(self._fewer(case.games // each), each, seed=self._seed)

    def tests(self, case: Case) -> dict[str, list[DecoyGames]]:
        if not case.is_any_topology:
            return {"the topology": [self.test]}
        count, each = self._fewer(TEST_TOPOLOGIES), defaults.TOPOLOGY_GAMES
        unseen = {
            f"new topologies of {nodes[0]} to {nodes[1]} nodes": random_games(
                count, each, nodes=nodes, seed=self._seed, held_out=True
            )
            for nodes in (defaults.TOPOLOGY_NODES, UNSEEN_NODES)
        }
        return unseen | {"the topology, unseen": [self.test]}

    def _fewer(self, count: int) -> int:
        return max(round(count * self._share), 2)


def _training(case: Case, scale: Scale, seed: int) -> Training:
    sizes = {
        "quick": {"epochs": 1},
        "hour": {},
        "full": {"epochs": FULL_EPOCHS, "batch": FULL_BATCH},
    }
    return msgspec.structs.replace(case.training, seed=seed, **sizes[scale])


def _trained(
    sets: list[DecoyGames], case: Case, training: Training, path: Path, device: DeviceName, progress: Progress
) -> DecoyModel:
    from counterplay.decoys.learn.train import train_decoy_model

    if path.exists() and ((kept := read_decoy_model(path)).design, kept.training) == (case.design, training):
        return kept
    checkpoint = CheckpointFile.beside(path)
    model = train_decoy_model(
        sets, case.design, training, device=device, checkpoints=checkpoint, progress=progress
    )
    write_decoy_model(model, path)
    checkpoint.discard()
    return model

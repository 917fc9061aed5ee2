"""The experiments of Donald, Meyur and Purohit, and the tests that the paper lacks."""

from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, require_seed
from counterplay.core.extras import require_extra
from counterplay.core.io.files import StrPath
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import DeviceName, fingerprint
from counterplay.formats.mitre.attack_stix import read_attack
from counterplay.graphs.model import Conditioned, Gcdq
from counterplay.graphs.results import GraphEvaluation
from counterplay.knowledge.attack import built_in_attack
from counterplay.reproduce.chains.holdout import NoveltyError, Recall, hidden_technique_recall, novelty_errors
from counterplay.reproduce.chains.runs import VARIANTS, Row, Runs, random_coverage
from counterplay.reproduce.chains.thinning import ThinningScore, compare_thinnings
from counterplay.reproduce.saving import figure_file, save_results

DRAWS, UNSEEN_COVERAGES = 5, 20
STEALTHS = (0.0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
QUICK_EPOCHS, QUICK_GRAPHS = 10, 30


class Published(msgspec.Struct, frozen=True):
    label: str
    diversity: float
    detection: float
    discriminator: float
    edit_distance: float
    jaccard: float
    frobenius: float
    spectral_distance: float


PUBLISHED = (
    Published("0, random", 1.000, 0.939, 0.331, 5.323, 0.0219, 1.660, 0.777),
    Published("1, 0.025", 0.977, 0.305, 0.544, 5.700, 0.0405, 2.063, 1.226),
    Published("1, 0.01", 0.432, 0.127, 0.620, 5.559, 0.0384, 1.656, 0.736),
    Published("1, 0.005", 0.080, 0.105, 0.624, 5.596, 0.0385, 1.536, 0.587),
    Published("2, 0.025", 1.000, 0.375, 0.339, 5.566, 0.0372, 1.934, 1.061),
    Published("2, 0.01", 0.966, 0.184, 0.384, 4.902, 0.0434, 2.066, 1.187),
    Published("2, 0.005", 0.511, 0.188, 0.438, 4.436, 0.0457, 2.065, 1.168),
)


class ChainsReproduction(msgspec.Struct, frozen=True):
    attack: str
    table: tuple[Row, ...]  # the paper's Table 1, by round and temperature
    published: tuple[Published, ...]
    variants: tuple[Row, ...]  # its future work, each at its knee
    trade_off: tuple[Row, ...]  # the built-in generator on the built-in release, by stealth
    later: dict[str, GraphEvaluation]  # trained on the paper's release, tested on software added since
    thinnings: tuple[ThinningScore, ...]
    later_actors: int
    recalls: tuple[Recall, ...]
    novelties: tuple[NoveltyError, ...]
    figures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@checked
def reproduce_chains(
    attack: StrPath,
    out: StrPath = defaults.REPRODUCE_OUT,
    *,
    quick: bool = False,
    device: DeviceName = "auto",
    seed: int = defaults.SEED,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> ChainsReproduction:
    """`attack` is the STIX bundle of Enterprise v12.1. A stopped run goes on from `out`.

    `scheduler` is the address of a Dask cluster, on which the generators are then trained.
    """
    require_extra("learn", "sklearn")
    from counterplay.reproduce.chains.figures import FIGURES, draw_figures
    from counterplay.reproduce.chains.models import Training, trained_models

    require_seed(seed)
    earlier, today, folder = read_attack(attack), built_in_attack(), Path(out)
    if earlier.domain != today.domain or today.actors.keys() <= earlier.actors.keys():
        with in_file(attack):
            raise InputError(f"this is {earlier.title}. The paper's data is Enterprise v12.1.")
    check_outputs(
        [folder / name for name in ("chains.json", *FIGURES)], Kind.REPRODUCTION, [attack], force=force
    )
    count = QUICK_GRAPHS if quick else defaults.EVALUATED_GRAPHS
    sizes: dict[str, Any] = {"epochs": QUICK_EPOCHS} if quick else {}
    coverages = [random_coverage(earlier, seed, draw) for draw in range(1 if quick else DRAWS)]
    sweeps = {
        name: [Training(draw, Gcdq(seed=seed + draw, **sizes, **changes)) for draw in range(len(coverages))]
        for name, changes in [("paper", {}), *VARIANTS.items()]
    }
    general = Training(0, Conditioned(seed=seed, **sizes))
    trained = trained_models(
        [*chain(*sweeps.values()), general],
        coverages,
        folder / "models" / fingerprint(msgspec.json.encode(earlier)),
        device=device,
        scheduler=scheduler,
        progress=progress,
    )
    models = {name: [trained[training] for training in sweep] for name, sweep in sweeps.items()}
    runs = Runs(count, device, seed, progress)
    unseen = [random_coverage(today, seed, draw) for draw in range(1 if quick else UNSEEN_COVERAGES)]
    trade_off = []
    for stealth in STEALTHS[:: len(STEALTHS) - 1 if quick else 1]:
        progress("Scoring the built-in generator", stealth)
        # At stealth 0 the coverage plays no part, and at 1 it matters most.
        used = unseen if stealth == 1 else unseen[:DRAWS]
        trade_off.append(Row(f"{stealth:g}", tuple(runs.score(at, None, stealth=stealth) for at in used)))
    progress("Guessing hidden techniques", 0)
    actors, recalls = hidden_technique_recall(earlier, today, seed, quick)
    result = ChainsReproduction(
        attack=earlier.title,
        table=tuple(runs.table_one(coverages, models["paper"])),
        published=PUBLISHED,
        variants=tuple(
            Row(name, tuple(map(runs.score, coverages, models[name], strict=True))) for name in VARIANTS
        ),
        trade_off=tuple(trade_off),
        later={
            "conditioned, stealth 0": runs.score(coverages[0], trained[general], stealth=0, later=today),
            "paper, the knee": runs.score(coverages[0], models["paper"][0], later=today),
        },
        thinnings=tuple(compare_thinnings(earlier, seed)),
        later_actors=actors,
        recalls=tuple(recalls),
        novelties=tuple(novelty_errors(earlier, seed)),
        notes=("A quick run trains too briefly to judge the generators by.",) * quick,
    )
    figures = {folder / name: figure_file(svg) for name, svg in draw_figures(result, models["paper"]).items()}
    result = msgspec.structs.replace(result, figures=tuple(map(str, figures)))
    save_results(result, folder / "chains.json", figures)
    return result

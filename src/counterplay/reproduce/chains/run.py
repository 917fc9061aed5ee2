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
from counterplay.knowledge.attack import built_in_attack
from counterplay.reproduce.chains.generators import VARIANTS, Scorer, compare_thinnings, random_coverage
from counterplay.reproduce.chains.holdout import hidden_technique_recall, novelty_errors
from counterplay.reproduce.chains.results import PUBLISHED, ChainsReproduction, Row
from counterplay.reproduce.saving import figure_file, save_results

DRAWS, UNSEEN_COVERAGES = 5, 20
STEALTHS = (0.0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
QUICK_EPOCHS, QUICK_GRAPHS = 10, 30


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
    """Run the experiments of the attack-graph paper again, with the tests that it lacks.

    Args:
        attack: The STIX bundle of Enterprise ATT&CK v12.1, which is the paper's data.
        out: The folder for the results, the figures and the models. A stopped run goes on from the models
            there.
        quick: Whether to train only briefly, to see that everything runs.
        device: Where PyTorch runs: "cpu", "cuda", or "auto" for a GPU if there is one.
        seed: The same seed gives the same result.
        scheduler: The address of a Dask scheduler, whose workers then train the generators.
        force: Whether to overwrite files in `out` that Counterplay did not write, or that were edited since.
        progress: Called with a description of the work and the share of it that is done.

    Returns:
        The tables, which are also saved as `chains.json` in `out`.
    """
    require_extra("learn", "sklearn")
    from counterplay.reproduce.chains.figures import FIGURES, draw_figures
    from counterplay.reproduce.chains.training import GeneratorRun, trained_models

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
        name: [
            GeneratorRun(draw, Gcdq(seed=seed + draw, **sizes, **changes)) for draw in range(len(coverages))
        ]
        for name, changes in [("paper", {}), *VARIANTS.items()]
    }
    general = GeneratorRun(0, Conditioned(seed=seed, **sizes))
    trained = trained_models(
        [*chain(*sweeps.values()), general],
        coverages,
        folder / "models" / fingerprint(msgspec.json.encode(earlier)),
        device=device,
        scheduler=scheduler,
        progress=progress,
    )
    models = {name: [trained[run] for run in sweep] for name, sweep in sweeps.items()}
    scorer = Scorer(count, device, seed, progress)
    unseen = [random_coverage(today, seed, draw) for draw in range(1 if quick else UNSEEN_COVERAGES)]
    trade_off = []
    for stealth in STEALTHS[:: len(STEALTHS) - 1 if quick else 1]:
        progress("Scoring the built-in generator", stealth)
        # At stealth 0 the coverage plays no part, and at 1 it matters most.
        used = unseen if stealth == 1 else unseen[:DRAWS]
        trade_off.append(Row(f"{stealth:g}", tuple(scorer.score(at, None, stealth=stealth) for at in used)))
    progress("Guessing hidden techniques", 0)
    actors, recalls = hidden_technique_recall(earlier, today, seed, quick)
    result = ChainsReproduction(
        attack=earlier.title,
        table=tuple(scorer.table_one(coverages, models["paper"])),
        published=PUBLISHED,
        variants=tuple(
            Row(name, tuple(map(scorer.score, coverages, models[name], strict=True))) for name in VARIANTS
        ),
        trade_off=tuple(trade_off),
        later={
            "conditioned, stealth 0": scorer.score(coverages[0], trained[general], stealth=0, later=today),
            "paper, the knee": scorer.score(coverages[0], models["paper"][0], later=today),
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

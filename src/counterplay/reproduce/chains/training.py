"""The generators that `reproduce chains` trains. Each is kept in a file, so that a stopped run goes on."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec

from counterplay.core.chunks import run_sweep
from counterplay.core.cluster.run import connected
from counterplay.core.progress import Progress
from counterplay.core.training.checkpoints import DeviceName, fingerprint
from counterplay.core.training.device import choose_device
from counterplay.core.training.state import with_own_threads
from counterplay.formats.stored.checkpoints import CheckpointFile
from counterplay.formats.stored.models import read_graph_model, write_graph_model
from counterplay.graphs.learn.conditioned import train_generator
from counterplay.graphs.learn.gcdq import train_gcdq
from counterplay.graphs.model import Conditioned, Gcdq, GraphModel
from counterplay.knowledge.coverage import Coverage


class GeneratorRun(NamedTuple):
    draw: int  # of the coverage; the conditioned generator takes only its ATT&CK
    settings: Gcdq | Conditioned

    @property
    def name(self) -> str:
        return f"draw-{self.draw}" if isinstance(self.settings, Gcdq) else "conditioned"

    def file(self, folder: Path) -> Path:
        return folder / f"{self.name}-{fingerprint(msgspec.json.encode(self.settings))[:8]}.safetensors"


def trained_models(
    runs: Sequence[GeneratorRun],
    coverages: Sequence[Coverage],
    folder: Path,
    *,
    device: DeviceName,
    scheduler: str | None,
    progress: Progress,
) -> dict[GeneratorRun, GraphModel]:
    """Trains those that `folder` lacks."""
    missing = [run for run in runs if not run.file(folder).exists()]
    chosen = cast(DeviceName, choose_device(device).type)  # A worker's own choice could differ.
    with connected(scheduler, learn_modules=("torch", "sklearn")) as cluster:
        # Workers write no files, so they keep no checkpoint within a training.
        train = with_own_threads(partial(_train, coverages, chosen, None if cluster else folder))
        sweep = run_sweep(train, missing, cluster=cluster, progress=progress)
        for done, (run, model) in enumerate(sweep, 1):
            write_graph_model(model, run.file(folder))
            CheckpointFile.beside(run.file(folder)).discard()
            progress("Training generators", done / len(missing))
    return {run: read_graph_model(run.file(folder)) for run in runs}


def _train(
    coverages: Sequence[Coverage],
    device: DeviceName,
    folder: Path | None,
    run: GeneratorRun,
    progress: Progress,
) -> GraphModel:
    how: dict[str, Any] = {
        "device": device,
        "checkpoints": CheckpointFile.beside(run.file(folder)) if folder else None,
        "progress": lambda what, share: progress(f"{run.name}: {what}", share),
    }
    coverage = coverages[run.draw]
    if isinstance(run.settings, Gcdq):
        return train_gcdq(coverage, run.settings, **how)
    return train_generator(coverage.attack, run.settings, **how)

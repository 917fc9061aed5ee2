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


class Training(NamedTuple):
    draw: int  # of the coverage; the conditioned generator takes only its ATT&CK
    settings: Gcdq | Conditioned

    @property
    def name(self) -> str:
        return f"draw-{self.draw}" if isinstance(self.settings, Gcdq) else "conditioned"

    def file(self, folder: Path) -> Path:
        return folder / f"{self.name}-{fingerprint(msgspec.json.encode(self.settings))[:8]}.safetensors"


def trained_models(
    trainings: Sequence[Training],
    coverages: Sequence[Coverage],
    folder: Path,
    *,
    device: DeviceName,
    scheduler: str | None,
    progress: Progress,
) -> dict[Training, GraphModel]:
    """Trains those that `folder` lacks."""
    missing = [training for training in trainings if not training.file(folder).exists()]
    chosen = cast(DeviceName, choose_device(device).type)  # A worker's own choice could differ.
    with connected(scheduler, learn_modules=("torch", "sklearn")) as cluster:
        # Workers write no files, so they keep no checkpoint within a training.
        train = with_own_threads(partial(_train, coverages, chosen, None if cluster else folder))
        sweep = run_sweep(train, missing, cluster=cluster, progress=progress)
        for done, (training, model) in enumerate(sweep, 1):
            write_graph_model(model, training.file(folder))
            CheckpointFile.beside(training.file(folder)).discard()
            progress("Training generators", done / len(missing))
    return {training: read_graph_model(training.file(folder)) for training in trainings}


def _train(
    coverages: Sequence[Coverage],
    device: DeviceName,
    folder: Path | None,
    training: Training,
    progress: Progress,
) -> GraphModel:
    how: dict[str, Any] = {
        "device": device,
        "checkpoints": CheckpointFile.beside(training.file(folder)) if folder else None,
        "progress": lambda what, share: progress(f"{training.name}: {what}", share),
    }
    coverage = coverages[training.draw]
    if isinstance(training.settings, Gcdq):
        return train_gcdq(coverage, training.settings, **how)
    return train_generator(coverage.attack, training.settings, **how)

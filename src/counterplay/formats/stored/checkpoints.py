"""The checkpoint of a model in training."""

from pathlib import Path

from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import StrPath
from counterplay.core.io.seals import Kind
from counterplay.core.training.checkpoints import Checkpoint
from counterplay.formats.stored.tensors import read_weighted, write_weighted

FORMAT, VERSION = "counterplay-checkpoint", 1


class CheckpointFile:
    """Keeps a run's last epoch. It is never overwritten by another run."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)

    @classmethod
    def beside(cls, model: StrPath) -> CheckpointFile:
        return cls(f"{model}.checkpoint")

    def load(self, run: str) -> Checkpoint | None:
        if not self.path.exists():
            return None
        with in_file(self.path):
            saved = read_weighted(self.path, FORMAT, VERSION, Checkpoint)
            if saved.run != run:
                raise InputError(
                    "this is the checkpoint of a run with other data or settings. Repeat that run's "
                    "command to finish it, delete this file, or choose another `out=`."
                )
            return saved

    def save(self, checkpoint: Checkpoint) -> None:
        write_weighted(checkpoint, self.path, FORMAT, VERSION, Kind.CHECKPOINT)

    def discard(self) -> None:
        """Once the finished model is saved."""
        self.path.unlink(missing_ok=True)

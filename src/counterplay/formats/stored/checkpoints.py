"""The checkpoint of a model in training."""

from pathlib import Path

from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import StrPath
from counterplay.core.io.seals import Kind
from counterplay.core.training.checkpoints import Checkpoint
from counterplay.formats.stored.tensors import read_weighted, write_weighted

FORMAT, VERSION = "counterplay-checkpoint", 1


class CheckpointFile:
    """A file in which training saves its state, so that a stopped run can go on.

    Pass it as `checkpoints` to a function that trains. A run with other data or settings refuses the file,
    and never overwrites it.

    Args:
        path: The file. It need not exist yet.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)

    @classmethod
    def beside(cls, model: StrPath) -> CheckpointFile:
        """The checkpoint of the model that will be saved at `model`: that path with `.checkpoint` added."""
        return cls(f"{model}.checkpoint")

    def load(self, run: str) -> Checkpoint | None:
        """The saved state, if there is one. `run` is the fingerprint of the run's data and settings."""
        if not self.path.exists():
            return None
        with in_file(self.path):
            saved = read_weighted(self.path, FORMAT, VERSION, Checkpoint)
            if saved.run != run:
                raise InputError(
                    "this is the checkpoint of a run with other data or settings. Repeat that run's "
                    "command to finish it, delete this file, or save this run under another name."
                )
            return saved

    def save(self, checkpoint: Checkpoint) -> None:
        """Replace the saved state with `checkpoint`."""
        write_weighted(checkpoint, self.path, FORMAT, VERSION, Kind.CHECKPOINT)

    def discard(self) -> None:
        """Delete the file, once the finished model is saved."""
        self.path.unlink(missing_ok=True)

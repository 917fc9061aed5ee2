"""Build Counterplay from a clean copy, and run it as a user would who may not write to its folder."""

import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Permission bits bind root too, once it has given up the capability to override them.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)


def run(*command: object, exits: int = 0, **how: object) -> str:
    """Standard output, then standard error."""
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    told = ended.stdout + ended.stderr
    assert ended.returncode == exits, f"{ended.args} exited with {ended.returncode}:\n{told[-3000:]}"
    return told


def find_python(version: str) -> str | None:
    """The path of the interpreter itself, not of a shim. None where the machine lacks that version."""
    if version == f"{sys.version_info.major}.{sys.version_info.minor}":
        return sys.executable
    if not (name := shutil.which(f"python{version}")):
        return None
    asked = subprocess.run([name, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True)
    return asked.stdout.strip() or None


def clean_copy(folder: Path) -> Path:
    """The working tree without what git ignores. A stale egg-info would hide a file that is not declared."""
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def build_wheel(source: Path, folder: Path) -> Path:
    """Fails unless the wheel holds every file of the package."""
    package = source / "src/counterplay"
    wanted = {file.relative_to(package.parent).as_posix() for file in package.rglob("*") if file.is_file()}
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        missing = wanted - set(archive.namelist())
    assert not missing, f"the wheel lacks {sorted(missing)}. Add them to package-data in pyproject.toml."
    return wheel


@contextmanager
def read_only(*folders: Path) -> Iterator[None]:
    """For the commands of a `User`."""
    run("chmod", "-R", "a-w", *folders)
    try:
        for folder in folders:
            run(*AS_A_USER, "touch", folder / "written", exits=1)
        yield
    finally:
        run("chmod", "-R", "u+w", *folders)


class User:
    """Has a home, a working folder and a temporary folder, all new, and none of our settings."""

    def __init__(self, folder: Path) -> None:
        self.home, self.work, self.temporary = places = [folder / name for name in ("home", "work", "tmp")]
        for place in places:
            place.mkdir(parents=True)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.temporary)}

    def run(self, *command: object, exits: int = 0) -> str:
        return run(*AS_A_USER, *command, exits=exits, cwd=self.work, env=self.environment)

    def demo(self, counterplay: Path, *options: object) -> str:
        """Fails unless it writes the report where it says."""
        told = self.run(counterplay, "demo", *options)
        pages = [
            self.work / at.removeprefix("Report: ") for at in told.splitlines() if at.startswith("Report: ")
        ]
        assert pages and "<svg" in pages[0].read_text(), f"demo wrote no report:\n{told}"
        assert pages[0].with_name("assessment.json").is_file(), "demo wrote no assessment.json"
        return told

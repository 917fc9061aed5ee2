"""Install Counterplay in fresh environments, in every way that it supports, and run `demo` in each.

It downloads the dependencies and takes many minutes. Run it with `make check-install`.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from scripts.installed import ROOT, Failure, User, build_wheel, clean_copy, read_only, require, run

# What each extra makes importable.
EXTRAS = {
    "": "counterplay",
    "cluster": "counterplay.core.cluster_link",
    "learn": "counterplay.chains.learn.gcdq, counterplay.decoys.learn.train, counterplay.nets.learn.train",
}
COMPILING = "Compiling kernels"


def main() -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wheel = build_wheel(clean_copy(folder / "source"), folder / "dist")
        sources = {"wheel": wheel.as_uri(), "git": _git_url(folder / "repository")}
        for extra, (kind, url) in product(EXTRAS, sources.items()):
            label = f"{kind}, {extra or 'no extra'}"
            try:
                for passed in _check(folder / "case", url, extra):
                    print(f"ok    {label}: {passed}", flush=True)
            except Failure as failure:
                print(f"FAIL  {label}: {failure}", flush=True)
                failures += 1
            shutil.rmtree(folder / "case")
    return 1 if failures else 0


def _git_url(folder: Path) -> str:
    """Of a new repository that holds the working tree, committed or not."""
    author = "-c", "user.name=Check", "-c", "user.email=check@example.invalid", "-c", "commit.gpgsign=false"
    clean_copy(folder)
    for command in (["init"], ["add", "--all"], [*author, "commit", "--message", "Check the install"]):
        run("git", *command, cwd=folder)
    # After `counterplay[extra] @`, the pip that comes with Python 3.11 takes no URL without a host.
    return folder.as_uri().replace("file://", "git+file://localhost", 1)


def _check(folder: Path, url: str, extra: str) -> Iterator[str]:
    """Yields the name of each check that passes."""
    user, homeless, venv = User(folder / "user"), User(folder / "homeless"), folder / "venv"
    python, counterplay = venv / "bin/python", venv / "bin/counterplay"
    run(sys.executable, "-m", "venv", venv)
    wanted = f"counterplay{f'[{extra}]' if extra else ''} @ {url}"
    # Isolated, or a PYTHONPATH that names the checkout would pass for an installed Counterplay.
    run(
        python, "-I", "-m", "pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", wanted
    )

    with read_only(venv):
        user.run(python, "-c", f"import {EXTRAS[extra]}")
        if extra != "learn":
            told = user.run(counterplay, "chains", "train", "--out", "model", exits=2)
            require("'torch>=" in told, f"the advice does not name the packages:\n{told}")
        yield "the extra is there, or the advice is"

        user.demo(counterplay)
        require(any(user.home.rglob("*.nbc")), "no kernel is cached in HOME")
        yield "read-only package"

        with read_only(homeless.home, homeless.work):
            homeless.demo(counterplay, "--out", folder / "out")
            yield "read-only package, HOME and working folder, with --out"

            told = homeless.demo(counterplay)
            require(COMPILING not in told, "the kernels were not cached")
            yield "the same with no --out, from cached kernels"


if __name__ == "__main__":
    sys.exit(main())

"""From the options that name files to what the files hold."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import counterplay
from counterplay.cli.options import only
from counterplay.core.progress import Progress, silent

if TYPE_CHECKING:
    from counterplay.knowledge.attack import Threat


def coverage(
    files: list[Path] | None,
    tests: list[Path] | None,
    logs: list[Path] | None,
    scale: list[str] | None,
    attack: Path | None,
) -> counterplay.Coverage:
    return counterplay.read_coverage(
        files or (), tests=tests or (), logs=logs or (), scale=scale, attack=counterplay.read_attack(attack)
    )


def paths(*given: list[Path] | None) -> list[Path]:
    return [path for each in given for path in each or ()]


def in_corpus(name: str) -> Path:
    """Where `reproduce` looks for a paper's data by default."""
    return Path(os.environ.get("COUNTERPLAY_CORPUS", "")) / name


def network(
    files: Path | list[Path],
    entries: list[str] | None,
    targets: list[str] | None,
    undirected: bool = False,
    attackers: list[Path] | None = None,
    progress: Progress = silent,
) -> counterplay.Network:
    return counterplay.read_network(
        files,
        entries=entries or (),
        targets=targets or (),
        undirected=undirected,
        attackers=only(attackers, "--attackers") if attackers else None,
        progress=progress,
    )


def threats(names: list[str] | None) -> list[Threat]:
    from counterplay.formats.coverage.threat import read_threats

    return read_threats(names or ())

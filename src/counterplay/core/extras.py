"""Optional dependencies."""

import shlex
from importlib.util import find_spec

from counterplay.core.errors import InputError


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"this needs {module}. {how_to_install(extra)}")


def importable(names: list[str], **needs: str) -> list[str]:
    """`import *` and `help` load every listed name, so one that needs a missing module must not be listed."""
    return [name for name in names if name not in needs or find_spec(needs[name])]


def how_to_install(extra: str) -> str:
    """Someone who installed a wheel has no source folder, so the extra's packages are named too."""
    from importlib.metadata import PackageNotFoundError, requires

    from_source = f"Counterplay's source folder: pip install '.[{extra}]'"
    try:
        declared = [line.partition(";") for line in requires("counterplay") or ()]
    except PackageNotFoundError:
        declared = []
    packages = [package for package, _, marker in declared if marker.strip() == f'extra == "{extra}"']
    if not packages:
        return f"Run, in {from_source}"
    return f"Where Counterplay is installed, run: pip install {shlex.join(packages)}\nOr, in {from_source}"

"""Optional dependencies."""

from importlib.util import find_spec

from counterplay.core.errors import InputError


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"this needs {module}. In Counterplay's folder, run: pip install '.[{extra}]'")

"""A reproduction's results and figures, written together."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from counterplay.core.files import write_atomically


def save_results(result: msgspec.Struct, path: Path, others: Mapping[Path, str | bytes]) -> None:
    write_atomically({path: json.dumps(msgspec.to_builtins(result), indent=1) + "\n", **others})

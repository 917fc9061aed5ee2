"""A reproduction's results and figures, written together."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from counterplay.core.files import stamped, write_atomically

FORMAT, VERSION = "counterplay-reproduction", 1


def save_results(result: msgspec.Struct, path: Path, others: Mapping[Path, str | bytes]) -> None:
    write_atomically({path: json.dumps(stamped(FORMAT, VERSION, result), indent=1) + "\n", **others})

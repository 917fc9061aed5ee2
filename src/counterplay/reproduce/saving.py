"""A reproduction's results and figures, written together."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from counterplay.core.io.files import stamped
from counterplay.core.io.outputs import write_atomically
from counterplay.core.io.seals import BLANK, Kind, sealed, with_comment

FORMAT, VERSION = "counterplay-reproduction", 1


def save_results(result: msgspec.Struct, path: Path, others: Mapping[Path, bytes]) -> None:
    document = json.dumps(stamped(FORMAT, VERSION, result) | {"seal": BLANK}, indent=1) + "\n"
    write_atomically({path: sealed(document, Kind.REPRODUCTION), **others})


def figure_file(svg: str) -> bytes:
    return sealed(with_comment(svg, "<!-- {} -->"), Kind.REPRODUCTION)

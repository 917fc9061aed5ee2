"""A reproduction's results and figures, written together."""

import json
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from counterplay.core.io.files import stamped
from counterplay.core.io.outputs import write_atomically
from counterplay.core.io.seals import BLANK, Kind, sealed, with_comment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, VERSION = "counterplay-reproduction", 1


def save_results(result: msgspec.Struct, path: Path, others: Mapping[Path, bytes]) -> None:
    document = json.dumps(stamped(FORMAT, VERSION, result) | {"seal": BLANK}, indent=1) + "\n"
    write_atomically({path: sealed(document, Kind.REPRODUCTION), **others})


def figure_file(svg: str) -> bytes:
    return sealed(with_comment(svg, "<!-- {} -->"), Kind.REPRODUCTION)


def svg_of(figure: Figure) -> str:
    """The same on every run, with its text as text."""
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "counterplay"}), StringIO() as svg:
        figure.savefig(svg, format="svg", metadata={"Date": None})
        return svg.getvalue()

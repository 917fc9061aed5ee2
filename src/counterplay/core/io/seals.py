"""A checksum inside each file that we write, by which a later run knows that nobody has edited it.

A writer puts `BLANK` where its format has room for text, and `sealed` fills it in. The seal travels with the
file, so it holds on another machine too. It guards against accidents, and is no signature.
"""

import hashlib
import mmap
import re
from enum import StrEnum
from pathlib import Path

BLANK = "counterplay-seal:" + "0" * 16
SEAL = re.compile(rb"counterplay-seal:[0-9a-f]{16}")
# Tickets carry their seal in a description. This is the file with no ticket, and so with nothing to lose.
NO_TICKETS = "\ufeffSummary,Description,Kind,Order,ATT&CK ID,Effort\r\n".encode()


class Kind(StrEnum):
    """What a file holds. The words go into its checksum, so changing them breaks every seal of that kind."""

    ASSESSMENT = "an assessment"
    DEMO = "the demo"
    TEMPLATE = "a coverage template"
    RANKING = "an export of a ranking"
    FIXES = "an export of detections to add"
    GRAPHS = "an export of generated graphs"
    DECOYS = "an export of a plan of decoys"
    NET = "a converted net"
    CHAIN_NET = "the net of a chain"
    CAPEC_NET = "the net of a CAPEC pattern"
    COMPOSED_NET = "a composed net"
    DRAWING = "a drawing of a net"
    STRATEGY = "a strategy"
    GAMES = "a data set of games"
    DECOY_MODEL = "a decoy model"
    GRAPH_MODEL = "a generator of graphs"
    CHECKPOINT = "a checkpoint"
    REPRODUCTION = "a reproduction"


def sealed(content: str | bytes, kind: Kind) -> bytes:
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return data.replace(BLANK.encode(), seal_of(data, kind))


def seal_of(data: bytes | memoryview | mmap.mmap, kind: Kind) -> bytes:
    """The same before and after sealing, since the seals themselves are left out."""
    digest, start = hashlib.sha256(kind.encode()), 0
    with memoryview(data) as view:
        for first, end in [found.span() for found in SEAL.finditer(data)]:
            digest.update(view[start:first])
            digest.update(b"\0")
            start = end
        digest.update(view[start:])
    return f"counterplay-seal:{digest.hexdigest()[:16]}".encode()


def with_comment(text: str, comment: str) -> str:
    """With a blank seal on a last line, in a comment such as "# {}"."""
    return f"{text.rstrip('\n')}\n{comment.format(BLANK)}\n"


def is_unedited(path: Path, kind: Kind) -> bool:
    """Whether replacing this plain file loses nothing: it is as we wrote it, or it is empty."""
    if path.stat().st_size == 0:
        return True
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[: len(NO_TICKETS) + 1] == NO_TICKETS:
            return True
        return SEAL.search(data) is not None and data.find(seal_of(data, kind)) >= 0

"""A data set of solved games as NumPy's .npz: three arrays, and the rest as JSON. It holds no pickle."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import (
    MAX_FILE_BYTES,
    StrPath,
    check_format,
    convert,
    opening,
    parse_json,
    stamped,
)
from counterplay.core.io.outputs import write_atomically
from counterplay.core.io.seals import BLANK, Kind, seal_of
from counterplay.decoys.network import MAX_VALUE, Network
from counterplay.decoys.path_reward.dataset import MAX_BYTES, PER_GAME, DecoyGames
from counterplay.decoys.path_reward.game import Payoffs

FORMAT, VERSION = "counterplay-decoy-games", 1


class _Header(msgspec.Struct):
    network: Network
    payoffs: Payoffs
    decoys: int
    seed: int
    gap: float
    resolved: int
    seconds: float


@checked
def write_decoy_games(games: DecoyGames, path: StrPath) -> None:
    """Save solved games in a file that NumPy can open too.

    Args:
        games: The games, from `decoy_games`.
        path: The file to write, usually ending in .npz.
    """
    header = _Header(*(getattr(games, name) for name in _Header.__struct_fields__))
    document = json.dumps(stamped(FORMAT, VERSION, msgspec.to_builtins(header, enc_hook=list)))
    arrays: dict[str, Any] = {name: getattr(games, name) for name in PER_GAME}
    np.savez(packed := io.BytesIO(), **arrays, counterplay=np.frombuffer(document.encode(), np.uint8))
    with zipfile.ZipFile(packed, "a") as archive:
        archive.comment = BLANK.encode()  # Inside an array, the seal would break the zip's own checksum.
    with packed.getbuffer() as data:  # In place, since a copy may take gigabytes.
        data[-len(BLANK) :] = seal_of(data, Kind.GAMES)
    write_atomically({Path(path): packed.getvalue()})


@checked
def read_decoy_games(path: StrPath) -> DecoyGames:
    """Open a data set of solved games.

    Args:
        path: A file that `write_decoy_games` wrote.

    Returns:
        The games, with their network.
    """
    with in_file(path), opening():
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES + MAX_FILE_BYTES:
                    raise InputError(f"the data set holds more than the limit of {MAX_BYTES // 2**30} GB.")
            with np.load(path, allow_pickle=False) as file:
                text = file["counterplay"].tobytes().decode()
                header = convert(check_format(parse_json(text), FORMAT, VERSION), _Header)
                arrays = {name: np.asarray(file[name], np.float64) for name in PER_GAME}
        except InputError:
            raise
        except zipfile.BadZipFile, zlib.error, KeyError, ValueError, MemoryError, AttributeError:
            raise InputError("this is not a whole data set from `decoys dataset`.") from None
        count, network = arrays["value"].size, header.network
        shapes = [(count, len(network.nodes)), (count, len(network.edges)), (count,)]
        if [array.shape for array in arrays.values()] != shapes:
            raise InputError("the arrays do not fit the data set's network.")
        values = arrays["node_values"]
        if not ((values >= 0) & (values <= MAX_VALUE)).all() or not all(
            np.isfinite(a).all() for a in arrays.values()
        ):
            raise InputError("the data set holds a negative value, or something that is not a number.")
        fields: dict[str, Any] = msgspec.structs.asdict(header) | arrays
        return DecoyGames(**fields)

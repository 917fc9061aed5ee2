"""Net and strategy files, recognised by their content."""

from pathlib import Path
from typing import Literal

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, require_choice
from counterplay.core.io.files import StrPath, decode, parse_json, read_bytes, read_text
from counterplay.core.io.markup import parse_xml
from counterplay.core.io.outputs import write_atomically
from counterplay.core.io.seals import Kind, sealed, with_comment
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.nets.authors_json import (
    authors_json_notes,
    net_from_authors_json,
    net_to_authors_json,
)
from counterplay.formats.nets.native import (
    net_from_toml,
    net_to_toml,
    policy_to_bytes,
    read_policy,
    strategy_from_toml,
    strategy_to_toml,
)
from counterplay.formats.nets.pnml.reading import net_from_pnml
from counterplay.formats.nets.pnml.writing import net_to_pnml, pnml_notes
from counterplay.formats.stored.tensors import looks_like_safetensors
from counterplay.nets.model.actions import Policy
from counterplay.nets.model.match import find_player
from counterplay.nets.model.net import Net, Strategy
from counterplay.nets.model.validate import validate_net, validate_strategy

NetFormat = Literal["toml", "pnml", "json"]
WRITERS = {"toml": net_to_toml, "pnml": net_to_pnml, "json": net_to_authors_json}
WRITERS_NOTES = {"pnml": pnml_notes, "json": authors_json_notes}
COMMENTS = {"toml": "# {}", "pnml": "<!-- {} -->"}
ZIP_OR_PICKLE = (b"PK\x03\x04", b"\x80\x04\x95", b"\x80\x05\x95")


@checked
def read_net(path: StrPath, *, validate: bool = True) -> Net:
    """Read a net in Counterplay's TOML, in PNML, or in the JSON of the PNPSC paper's authors.

    Args:
        path: The file. Its content tells the format.
        validate: Refuse a net with a wrong name or number. Turn it off to let `check_net` list them.

    Returns:
        The net. Its `notes` say what was passed over.
    """
    with in_file(path):
        text = read_text(path)
        if looks_like_xml(text):
            net = net_from_pnml(parse_xml(text))
        else:
            net = net_from_authors_json(parse_json(text)) if looks_like_json(text) else net_from_toml(text)
        if validate:
            validate_net(net)
        return net


@checked
def write_net(
    net: Net, path: StrPath, *, format: NetFormat = "toml", kind: Kind = Kind.NET
) -> tuple[str, ...]:
    """Save a net, or refuse it if the format cannot hold all of it.

    Args:
        net: The net to save.
        path: The file to write. Its ending does not choose the format.
        format: "toml" for Counterplay's own, "pnml", or "json" for that of the PNPSC paper's authors.
        kind: What the file is marked as, which says which command may replace it later.

    Returns:
        Notes on what other tools will miss in the file.
    """
    require_choice("the format", format, list(WRITERS))
    validate_net(net)
    write_atomically({Path(path): net_file(net, kind, format)})
    return tuple(WRITERS_NOTES[format](net)) if format in WRITERS_NOTES else ()


def net_file(net: Net, kind: Kind, format_: NetFormat = "toml") -> bytes:
    text = WRITERS[format_](net)
    return sealed(with_comment(text, COMMENTS[format_]) if format_ in COMMENTS else text, kind)


@checked
def read_strategy(path: StrPath, net: Net) -> Strategy | Policy:
    """Read one player's strategy.

    Args:
        path: A TOML file of rules, or a safetensors file of a neural network.
        net: The net to play it on. A strategy that does not fit it is refused.

    Returns:
        A `Strategy` of rules, or a neural `Policy`.
    """
    with in_file(path):
        data = read_bytes(path)
        if data.startswith(ZIP_OR_PICKLE):
            raise InputError(
                "this is a zip or a pickle, which could run code. Give a file from `net optimize`."
            )
        strategy = read_policy(path) if looks_like_safetensors(data) else strategy_from_toml(decode(data))
        if isinstance(strategy, Strategy):
            strategy = msgspec.structs.replace(strategy, player=find_player(net, strategy.player))
        validate_strategy(net, strategy)
        return strategy


@checked
def write_strategy(strategy: Strategy | Policy, path: StrPath) -> None:
    """Save one player's strategy.

    Args:
        strategy: A `Strategy`, which is saved as TOML, or a `Policy`, which is saved as safetensors.
        path: The file to write.
    """
    write_atomically({Path(path): strategy_file(strategy)})


def strategy_file(strategy: Strategy | Policy) -> bytes:
    return (
        policy_to_bytes(strategy)
        if isinstance(strategy, Policy)
        else sealed(with_comment(strategy_to_toml(strategy), "# {}"), Kind.STRATEGY)
    )

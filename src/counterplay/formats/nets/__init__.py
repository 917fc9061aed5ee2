"""Net and strategy files, recognised by their content."""

from pathlib import Path

import msgspec

from counterplay.core.errors import InputError, in_file
from counterplay.core.files import StrPath, decode, parse_json, read_bytes, read_text, write_atomically
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.nets.authors_json import net_from_authors_json
from counterplay.formats.nets.native import net_from_toml, net_to_toml, strategy_from_toml, strategy_to_toml
from counterplay.formats.nets.policy_file import policy_to_bytes, read_policy
from counterplay.formats.tensors import looks_like_safetensors
from counterplay.nets.actions import Policy
from counterplay.nets.match import find_player
from counterplay.nets.net import Net, Strategy
from counterplay.nets.validate import validate_net, validate_strategy

ZIP_OR_PICKLE = (b"PK\x03\x04", b"\x80\x04\x95", b"\x80\x05\x95")


def read_net(path: StrPath, *, validate: bool = True) -> Net:
    """Read a net in Counterplay's TOML, or in the JSON of the PNPSC paper's authors."""
    with in_file(path):
        text = read_text(path)
        if looks_like_xml(text):
            raise InputError(
                "this is XML, and a net is read from Counterplay's TOML or the PNPSC authors' JSON."
            )
        net = net_from_authors_json(parse_json(text)) if looks_like_json(text) else net_from_toml(text)
        if validate:
            validate_net(net)
        return net


def write_net(net: Net, path: StrPath) -> None:
    """Save a net as TOML."""
    validate_net(net)
    write_atomically({Path(path): net_to_toml(net)})


def read_strategy(path: StrPath, net: Net) -> Strategy | Policy:
    """Read one player's strategy, as rules or as a neural network, and refuse it if it does not fit `net`."""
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


def write_strategy(strategy: Strategy | Policy, path: StrPath) -> None:
    """Save rules as TOML, and a neural network as safetensors."""
    write_atomically({Path(path): strategy_file(strategy)})


def strategy_file(strategy: Strategy | Policy) -> str | bytes:
    return policy_to_bytes(strategy) if isinstance(strategy, Policy) else strategy_to_toml(strategy)

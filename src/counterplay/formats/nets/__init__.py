"""Net and strategy files, recognised by their content."""

from pathlib import Path

from counterplay.core.errors import InputError, in_file
from counterplay.core.files import StrPath, parse_json, read_text, write_atomically
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.nets.authors_json import net_from_authors_json
from counterplay.formats.nets.native import net_from_toml, net_to_toml, strategy_from_toml
from counterplay.nets.net import Net, Strategy
from counterplay.nets.validate import validate_net, validate_strategy


def read_net(path: StrPath) -> Net:
    """Read a net in Counterplay's TOML, or in the JSON of the PNPSC paper's authors."""
    with in_file(path):
        text = read_text(path)
        if looks_like_xml(text):
            raise InputError(
                "this is XML, and a net is read from Counterplay's TOML or the PNPSC authors' JSON."
            )
        net = net_from_authors_json(parse_json(text)) if looks_like_json(text) else net_from_toml(text)
        validate_net(net)
        return net


def write_net(net: Net, path: StrPath) -> None:
    """Save a net as TOML."""
    validate_net(net)
    write_atomically({Path(path): net_to_toml(net)})


def read_strategy(path: StrPath, net: Net) -> Strategy:
    """Read one player's strategy, and refuse it if it does not fit `net`."""
    with in_file(path):
        strategy = strategy_from_toml(read_text(path))
        validate_strategy(net, strategy)
        return strategy

"""A team's inputs and assumptions, as `assess.toml` holds them and an assessment records them."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec

from counterplay.core import defaults
from counterplay.core.arguments import Checked
from counterplay.core.errors import Problems, quoted
from counterplay.core.io.archives import digest_of, without_part
from counterplay.core.io.files import check_format, convert
from counterplay.formats.coverage.threat import names_a_layer
from counterplay.formats.tables import cells
from counterplay.knowledge.attack import DOMAINS, Attack

FORMAT, VERSION = "counterplay-recipe", 1
CHANCES = ("awareness", "to", "success", "block", "fail_above")
PLURALS = {"threats": "threat", "platforms": "platform", "targets": "target", "entries": "entry"}


class Options(Checked, frozen=True, kw_only=True):
    """The assumptions of an assessment. Each is the option of `assess` that has its name.

    Attributes:
        platform: Plan for attacks on these platforms. By default, those that the coverage shows.
        awareness: The share of attacks in which the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
        budget: The total effort for new detections.
        to: The chance that every new detection reaches, in place of each technique's own.
        exclude: Techniques never to recommend.
        branches, success, give_up, block: As in `PlaySettings`.
        monitoring: The added detection rate to spread over the worst chain.
        decoys: How many decoys to place.
        spend: One budget to share between detections and decoys.
        detection_cost, decoy_cost: Their prices under that budget.
        time_limit: The most seconds to search for a plan of decoys.
        seed: Fixes today's draw of decoys. Every other figure repeats without it.
    """

    platform: tuple[str, ...] = ()
    awareness: float = defaults.AWARENESS
    novelty: float = defaults.NOVELTY
    budget: float = defaults.FIX_BUDGET
    to: float | None = None
    exclude: tuple[str, ...] = ()
    branches: int = defaults.BRANCHES
    success: float = defaults.SUCCESS
    give_up: float = defaults.GIVE_UP
    block: float = defaults.BLOCK
    monitoring: float = defaults.MONITORING
    decoys: int = defaults.DECOYS
    spend: float | None = None
    detection_cost: float = 1.0
    decoy_cost: float = 1.0
    time_limit: float | None = None
    seed: int | None = None


class Recipe(Options, frozen=True, kw_only=True):
    """A team's files, together with the fields of `Options`, as `assess.toml` holds them.

    Attributes:
        coverage: The files of coverage.
        tests, logs: The results of tests, and the logs that the team collects.
        library: Rules that the team could deploy.
        scale: What their scores mean: one for all files, or one for each.
        attack: A STIX bundle, "built-in", or a downloaded domain.
        threat: Actors by ID, name or alias, or files of threat layers.
        network: The files of the network.
        entry, target: Nodes that replace the network's own, such as "db=100".
        attackers: A sheet of kinds of attacker.
        undirected: Let every edge run both ways.
        fail_above, exports, out: What the command does with the result.
    """

    coverage: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    logs: tuple[str, ...] = ()
    library: tuple[str, ...] = ()
    scale: tuple[str, ...] = ()
    attack: str | None = None
    threat: tuple[str, ...] = ()
    network: tuple[str, ...] = ()
    entry: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    attackers: str | None = None
    undirected: bool = False
    fail_above: float | None = None
    exports: bool = False
    out: str = defaults.OUT

    @property
    def files(self) -> list[str]:
        """All that may name an input file."""
        return [
            *self.coverage,
            *self.tests,
            *self.logs,
            *self.library,
            *self.network,
            *self.threat,
            *filter(None, (self.attackers, self.attack)),
        ]


class Input(msgspec.Struct, frozen=True):
    option: str
    name: str
    sha256: str | None  # None for a pipe, which can be read only once


def recipe_from_toml(table: dict[str, Any], folder: Path) -> Recipe:
    """Its paths start from `folder`. Tables may group the keys, and a list of one may be a plain value."""
    if "format" in table or "version" in table:
        table = check_format({"format": FORMAT} | table, FORMAT, VERSION)
    defaults_, values = msgspec.structs.asdict(Recipe()), dict[str, Any]()
    with Problems() as problems:
        for written, value in _flattened(table):
            key = _key(written)
            if key not in defaults_:
                problems.add_unknown(quoted(written), "setting", written, defaults_)
            elif key in values:
                problems.add(quoted(written), "it is set twice. Keep one.")
            else:
                with problems.at(key):
                    values[key] = _spelt_out(key, value, is_list=defaults_[key] == ())
    return _from(convert(values, Recipe), folder)


def _key(written: str) -> str:
    key = written.strip().casefold().replace("-", "_")
    return PLURALS.get(key, key)


def _flattened(table: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        pair
        for key, value in table.items()
        for pair in (
            value.items()
            if isinstance(value, dict) and _key(key) not in ("entry", "target")
            else [(key, value)]
        )
    ]


def _spelt_out(key: str, value: Any, *, is_list: bool) -> Any:
    if is_list and isinstance(value, dict):
        return [f"{name}={number}" for name, number in value.items()]
    if key in ("threat", "platform", "exclude") and isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    if is_list:
        return [
            str(item) if type(item) is int else item
            for item in (value if isinstance(value, list) else [value])
        ]
    if key in CHANCES:
        return cells.chance(key, value)
    return cells.number(key, value) if key == "novelty" else value


def _from(recipe: Recipe, folder: Path) -> Recipe:
    def moved(name: str) -> str:
        return os.path.join(folder, Path(name).expanduser()).removeprefix(f".{os.sep}")  # noqa: PTH118

    return msgspec.structs.replace(
        recipe,
        coverage=tuple(map(moved, recipe.coverage)),
        tests=tuple(map(moved, recipe.tests)),
        logs=tuple(map(moved, recipe.logs)),
        library=tuple(map(moved, recipe.library)),
        network=tuple(map(moved, recipe.network)),
        threat=tuple(moved(name) if names_a_layer(moved(name)) else name for name in recipe.threat),
        attack=recipe.attack
        and (recipe.attack if recipe.attack in ("built-in", *DOMAINS) else moved(recipe.attack)),
        attackers=recipe.attackers and moved(recipe.attackers),
        out=moved(recipe.out),
    )


def inputs_of(recipe: Recipe, attack: Attack) -> tuple[Input, ...]:
    """ATT&CK's hash is of its content, wherever that came from."""
    files = {
        "coverage": recipe.coverage,
        "tests": recipe.tests,
        "logs": recipe.logs,
        "library": recipe.library,
        "threat": filter(names_a_layer, recipe.threat),
        "network": recipe.network,
        "attackers": filter(None, [recipe.attackers]),
    }
    return (
        *(
            Input(option, name, digest_of(without_part(Path(name))[0]))
            for option, names in files.items()
            for name in names
        ),
        Input("attack", attack.title, hashlib.sha256(msgspec.json.encode(attack)).hexdigest()),
    )

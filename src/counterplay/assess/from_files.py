"""An assessment from its recipe."""

import re
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

import msgspec

from counterplay.assess import earlier
from counterplay.assess.recipe import Recipe, inputs_of, recipe_from_toml
from counterplay.assess.results import Assessment, read_assessment
from counterplay.assess.run import assess
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, listed, quoted
from counterplay.core.io.archives import without_part
from counterplay.core.io.files import StrPath, parse_json, parse_toml, read_text
from counterplay.core.progress import Progress, silent
from counterplay.formats.coverage.read import read_coverage
from counterplay.formats.coverage.rules.read import read_library
from counterplay.formats.coverage.threat import read_threats
from counterplay.formats.kinds import but_it_is, looks_like_json
from counterplay.formats.mitre.attack_stix import read_attack
from counterplay.formats.networks.read import read_network


def recipe_file(path: StrPath) -> Path:
    inside = [Path(path, name) for name in ("assess.toml", "assessment.json")] if Path(path).is_dir() else []
    return next((file for file in inside if file.exists()), Path(path))


@checked
def read_recipe(path: StrPath) -> Recipe:
    """Read a team's inputs and assumptions.

    In an assessment of the first chain model, an `awareness` of 0.5 and a `to` of 0.8 were the defaults, so
    they give way to today's.

    Args:
        path: An `assess.toml`, a saved assessment, or a folder that holds either.
    """
    with in_file(path := recipe_file(path)):
        if not looks_like_json(text := read_text(path)):
            if not re.search(r"^[\w\"' .-]+=", text, re.MULTILINE):
                raise InputError("this is no assess.toml: it sets nothing. Pass coverage with `coverage=`.")
            return recipe_from_toml(parse_toml(text), path.parent)
        if but_it_is(document := parse_json(text)) and "format" not in document:
            raise InputError(
                f"this is no recipe{but_it_is(document)}. Pass it with `coverage=` or `network=`."
            )
        if recipe := (saved := read_assessment(path)).recipe:
            if lost := [
                name for name in (*recipe.coverage, *recipe.tests) if not without_part(Path(name))[0].exists()
            ]:
                raise InputError(
                    f"its input {quoted(lost[0])} is not here. Run it from the folder where it was made."
                )
            today = {name: getattr(Recipe(), name) for name in _earlier_defaults(saved)}
            return msgspec.structs.replace(recipe, **today)
        raise InputError(
            "this assessment does not record its files. Name them with `coverage=` and `network=`."
        )


def _earlier_defaults(saved: Assessment) -> dict[str, float]:
    settings = earlier.SETTINGS if saved.chains.model == 1 else {}
    return {name: value for name, value in settings.items() if getattr(saved.recipe, name, None) == value}


def rerun_notes(old: Assessment, new: Assessment) -> Iterator[str]:
    """Why running `old` again gave other numbers."""
    if old.chains.model != new.chains.model:
        yield (
            f"The model has changed since {old.created}, so these figures cannot be compared with the saved "
            "ones, and a threshold for `fail_above=` must be set anew."
        )
    if dropped := [
        f"`{name}={value}`"
        for name, value in _earlier_defaults(old).items()
        if getattr(new.recipe, name) == getattr(Recipe(), name)
    ]:
        yield f"Today's defaults replace those of the saved run. To keep those, pass {' and '.join(dropped)}."
    if changed := [item.name for item in new.inputs if item not in old.inputs]:
        yield f"These inputs have changed since {old.created}, so the numbers may too: {listed(changed)}."


@checked
def run_recipe(recipe: Recipe, *, workers: int | None = None, progress: Progress = silent) -> Assessment:
    """Read the recipe's files and assess them. The result records the recipe, and each input's hash.

    Args:
        recipe: The files and assumptions.
        workers: The threads to use; all cores by default.
        progress: Called with what is being done, and the share of it that is done.
    """
    _check(recipe)
    attack, network = read_attack(recipe.attack), None
    coverage = read_coverage(
        recipe.coverage, tests=recipe.tests, logs=recipe.logs, scale=recipe.scale, attack=attack
    )
    if recipe.network:
        network = read_network(
            recipe.network,
            entries=recipe.entry,
            targets=recipe.target,
            undirected=recipe.undirected,
            attackers=recipe.attackers,
            progress=progress,
        )
    threats, inputs = read_threats(recipe.threat), inputs_of(recipe, attack)
    library = read_library(recipe.library, attack) if recipe.library else None
    assessment = assess(coverage, network, tuple(threats), recipe, library, workers, progress)
    # Where it was written is no part of the result.
    return msgspec.structs.replace(
        assessment, recipe=msgspec.structs.replace(recipe, out=defaults.OUT, exports=False), inputs=inputs
    )


@checked
def run_demo(
    *, seed: int = defaults.SEED, workers: int | None = None, progress: Progress = silent
) -> Assessment:
    """Assess the built-in example, an invented mid-size company.

    Args:
        seed: Fixes today's draw of decoys, and the synthetic graphs.
        workers: The threads to use; all cores by default.
        progress: Called with what is being done, and the share of it that is done.
    """
    with resources.as_file(resources.files("counterplay.assess") / "example" / "assess.toml") as path:
        recipe = msgspec.structs.replace(read_recipe(path), seed=seed)
        assessment = run_recipe(recipe, workers=workers, progress=progress)
    # Its paths lie inside the installed package.
    inputs = tuple(msgspec.structs.replace(item, name=Path(item.name).name) for item in assessment.inputs)
    return msgspec.structs.replace(assessment, is_example=True, recipe=None, inputs=inputs)


def _check(recipe: Recipe) -> None:
    if not (recipe.coverage or recipe.tests):
        raise InputError(
            "name your coverage with `coverage=`, or in an assess.toml. Or try: counterplay demo"
        )
    if not recipe.network and (recipe.entry or recipe.target or recipe.attackers or recipe.undirected):
        raise InputError(
            "`entries=`, `targets=`, `attackers=` and `undirected=` describe a network. "
            "Pass it with `network=`."
        )

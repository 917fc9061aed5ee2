"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from counterplay.core.errors import InputError


def group(name: str, help_text: str) -> typer.Typer:
    return typer.Typer(name=name, help=help_text, no_args_is_help=True, rich_markup_mode=None)


def only(files: list[Path], option: str) -> Path:
    """File options collect every use, or a second file would replace the first in silence."""
    if len(files) > 1:
        raise InputError(f"{option} is given {len(files)} times, and it takes one file.")
    return files[0]


def chance(text: str | float) -> float:
    """0.8 or 80%."""
    return float(str(text).removesuffix("%")) / (100 if str(text).endswith("%") else 1)


Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file that Counterplay did not write, or that was edited.")
]
Seed = Annotated[int, Option(metavar="N", help="Seed of the random numbers.")]
DrawSeed = Annotated[
    int | None,
    Option(metavar="N", help="Fix every random choice. Without it, today's draw of decoys is fresh."),
]
Workers = Annotated[int | None, Option(metavar="N", help="Threads to use; all cores by default.")]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on the Dask cluster at tcp://HOST:PORT. It gets your inputs and can run code here, "
        "so it must be your own.",
    ),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where the model runs.")]
FailAbove = Annotated[
    float | None,
    Option(metavar="P", parser=chance, help="Exit with 1 if the mean unseen share is above this, as in 20%."),
]

LayerOut = Annotated[Path | None, Option(metavar="FILE", help="Also write an ATT&CK Navigator layer.")]
FlowOut = Annotated[Path | None, Option(metavar="FILE", help="Also write Attack Flow STIX.")]
GraphmlOut = Annotated[Path | None, Option(metavar="FILE", help="Also write GraphML.")]
DotOut = Annotated[Path | None, Option(metavar="FILE", help="Also write Graphviz's DOT.")]
TicketsOut = Annotated[Path | None, Option(metavar="FILE", help="Also write a CSV of tickets.")]

NETWORK_KINDS = "Edges and nodes as CSV, XLSX, JSON, GraphML or GML; or BloodHound, MulVAL or NASim."
AttackFile = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="A STIX bundle, plain or gzipped; or built-in, or a downloaded ics or mobile."
    ),
]
COVERAGE_KINDS = "A Navigator layer, a DeTT&CT file, detection rules, or a sheet."
CoverageFile = Annotated[list[Path] | None, Option(metavar="FILE", help=f"{COVERAGE_KINDS} Repeatable.")]
Tests = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Results of tests: VECTR's CSV, or a sheet with a row a test. Repeatable."),
]
Library = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH", help="Rules that you could deploy. Each pick then names rules to enable. Repeatable."
    ),
]
Logs = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="The logs that you collect: a list, a sheet, or DeTT&CT's data sources."),
]
Scale = Annotated[
    list[str] | None,
    Option(
        "--scale",
        metavar="NAME",
        help="What the scores mean: probability, percent, count, dettect, presence or legend. "
        "Replace a scale's figures as in presence=0.5. Once, or for each file (auto where it says).",
    ),
]
Threats = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="A group, campaign or software, by ID, name or alias; or a Navigator layer. Repeatable.",
    ),
]
Platforms = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Plan for this platform, and not those that your files show. Repeatable."),
]
Awareness = Annotated[
    float,
    Option(
        metavar="P", parser=chance, help="The share of attacks in which the attacker knows your coverage."
    ),
]
Novelty = Annotated[
    float,
    Option(
        metavar="N",
        parser=chance,
        help="Widen each repertoire by this share, from similar actors; 0 for none.",
    ),
]
Budget = Annotated[
    float, Option(metavar="B", help="Total effort; a detection costs 1 unless the sheet says.")
]
To = Annotated[
    float | None,
    Option(
        metavar="P",
        parser=chance,
        help="The chance of an alert that every new detection reaches, in place of each technique's own.",
    ),
]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="ID", help="Never recommend this technique or its sub-techniques. Repeatable."),
]

NetFile = Annotated[
    Path, typer.Argument(metavar="NET", help="Counterplay's TOML, PNML or the PNPSC authors' JSON.")
]
Strategies = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A player's strategy, in place of the net's. Repeatable.")
]
Cost = Annotated[
    Literal["linear", "exponential"] | None, Option(help="The cost of changing a rate; the net's by default.")
]
Episodes = Annotated[int, Option(metavar="N", help="Episodes to play for the result.")]
MaxSteps = Annotated[int, Option(metavar="N", help="Cut an episode after this many firings.")]
MaxStates = Annotated[int, Option(metavar="N", help="The most states that an exact method may list.")]

Branches = Annotated[
    int, Option(metavar="N", help="Techniques on offer at each stage of the play; 0 for all.")
]
Success = Annotated[float, Option(metavar="P", parser=chance, help="The chance that an attempt works.")]
GiveUp = Annotated[float, Option(metavar="RATE", help="The rate of giving up, against 1 for all attempts.")]
Block = Annotated[float, Option(metavar="P", parser=chance, help="The chance that an alert ends the attack.")]

DecoyCount = Annotated[int, Option(metavar="K", help="How many decoys there are.")]
Entries = Annotated[
    list[str] | None,
    Option(metavar="NODE[=WEIGHT]", help="A way in; replaces the file's entries. Repeatable."),
]
Targets = Annotated[
    list[str] | None,
    Option(metavar="NODE[=VALUE]", help="A target; replaces the file's targets. Repeatable."),
]
Attackers = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A CSV of kinds of attacker, with their entries and targets."),
]
Undirected = Annotated[bool, Option("--undirected", help="Let every edge run both ways.")]
TimeLimit = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Search for the plan of decoys this long at most, then certify it."),
]

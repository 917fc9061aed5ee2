"""The commands that write a net."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import counterplay
from counterplay.cli import loading, options
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.text import counted, percent

if TYPE_CHECKING:
    from counterplay.builders.catalogue import Catalogue

Format = Literal["toml", "pnml", "json"]
FORMATS: dict[str, Format] = {".pnml": "pnml", ".xml": "pnml", ".json": "json"}

Out = Annotated[Path, Option(metavar="FILE", help="Where to write the net.")]
To = Annotated[
    Format | None,
    Option(help="The format to write. By default the file's ending says, or else it is TOML."),
]


def save(
    net: counterplay.Net, out: Path, kind: Kind, to: Format | None, notes: Iterable[str], as_json: bool
) -> None:
    chosen = to or FORMATS.get(out.suffix.casefold(), "toml")
    notes = [*notes, *net.notes, *counterplay.write_net(net, out, format=chosen, kind=kind)]
    size = {"places": len(net.places), "transitions": len(net.transitions)}
    told = f"{counted(len(net.places), 'place')} and {counted(len(net.transitions), 'transition')}"
    show(
        {"out": str(out), "format": chosen, "name": net.name, **size, "notes": notes},
        notes,
        as_json,
        lambda: line(f"Wrote {out}: {net.name}{', ' * bool(net.name)}{told}."),
    )


def convert(
    file: options.NetFile,
    out: Out,
    to: To = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a net as TOML, PNML or the PNPSC authors' JSON."""
    net = counterplay.read_net(file)
    check_outputs([out], Kind.NET, [file], force=force)
    with in_file(file):
        save(net, out, Kind.NET, to, (), as_json)


def compose(
    files: Annotated[list[Path], Argument(metavar="NET...", help="Two nets or more, in any format.")],
    out: Out,
    how: Annotated[
        Literal["sequence", "alternatives", "parallel"],
        Option(help="Pass each in turn, pick one of them, or pass all at once."),
    ] = "sequence",
    player: Annotated[
        str | None, Option(metavar="NAME", help="Whose goal passes a part; by default the attacker's.")
    ] = None,
    to: To = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Join nets in sequence, as alternatives or in parallel."""
    nets = [counterplay.read_net(file) for file in files]
    check_outputs([out], Kind.COMPOSED_NET, files, force=force)
    net = counterplay.compose_nets(nets, how, player=player, names=[file.stem for file in files])
    save(net, out, Kind.COMPOSED_NET, to, (), as_json)


def from_capec(
    pattern: Annotated[str | None, Argument(metavar="[PATTERN]", help="An ID or a name.")] = None,
    every: Annotated[bool, Option("--all", help="Build and simulate every pattern that has a flow.")] = False,
    capec: Annotated[
        list[Path] | None, Option(metavar="FILE", help="CAPEC's STIX bundle, in place of the downloaded one.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="The net's file, by default capec-ID.toml. With --all, a folder."),
    ] = None,
    to: To = None,
    rates: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A sheet with the columns transition and rate.")
    ] = None,
    coverage: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Your coverage, for patterns that link to ATT&CK.")
    ] = None,
    steps: Annotated[
        Literal["any", "all"], Option(help="Whether any one step passes a phase, or all are taken in turn.")
    ] = "any",
    detection: Annotated[
        float, Option(metavar="P", parser=options.chance, help="The chance that an attempt raises an alert.")
    ] = defaults.CAPEC_DETECTION,
    success: options.Success = defaults.SUCCESS,
    give_up: options.GiveUp = defaults.GIVE_UP,
    block: options.Block = defaults.BLOCK,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    episodes: Annotated[
        int | None,
        Option(metavar="N", help=f"With --all, for each net; {defaults.EPISODES_A_PATTERN:,} by default."),
    ] = None,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Build the net of a CAPEC attack pattern, or build and simulate them all."""
    for is_wrong, cause in (
        (every == (pattern is not None), "give one pattern, such as 63, or --all."),
        (every and to, "--all writes TOML. Leave out --to, and use `net convert` afterwards."),
        (episodes is not None and not every, "--episodes goes with --all. Play one net with `net simulate`."),
        (scheduler is not None and not every, "--scheduler goes with --all."),
        ((scale or attack) and not (coverage or tests), "--scale and --attack go with --coverage."),
    ):
        if is_wrong:
            raise InputError(cause)
    patterns = counterplay.read_capec(options.only(capec, "--capec") if capec else None)
    covered = loading.coverage(coverage, tests, logs, scale, attack) if coverage or tests or logs else None
    inputs = [*(capec or ()), *(rates or ()), *loading.paths(coverage, tests, logs), attack]
    notes = covered.notes if covered else ()
    settings: dict[str, Any] = {
        "rates": options.only(rates, "--rates") if rates else None,
        "coverage": covered,
        "steps": steps,
        "detection": detection,
        "success": success,
        "give_up": give_up,
        "block": block,
    }
    if pattern is not None:
        net = counterplay.net_from_capec(pattern, capec=patterns, **settings)
        out = out or patterns.find(pattern).file(Path(), to or "toml")
        check_outputs([out], Kind.CAPEC_NET, inputs, force=force)
        save(net, out, Kind.CAPEC_NET, to, notes, as_json)
        return
    if out is not None:
        check_outputs((each.file(out) for each in patterns.with_flows), Kind.CAPEC_NET, inputs, force=force)
    with progress_shown() as progress:
        result = counterplay.simulate_catalogue(
            patterns,
            episodes=defaults.EPISODES_A_PATTERN if episodes is None else episodes,
            out=out,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            **settings,
        )
    show(result, (*notes, *result.notes), as_json, lambda: _print_catalogue(result, out))


def _print_catalogue(result: Catalogue, out: Path | None) -> None:
    table(
        [">Attack succeeds", ">Std. error", ">Blocked", ">Default rates", "Pattern"],
        (
            [
                percent(at.success, 3),
                percent(at.stderr, 1),
                percent(at.blocked, 3),
                f"{at.default_rates}/{at.transitions}",
                at.name,
            ]
            for at in result.patterns
        ),
    )
    played = f"{counted(len(result.patterns), 'net')}, {result.episodes:,} episodes each"
    line(f"\n{played}, in {result.seconds:.1f} s." + f" The nets are in {out}." * bool(out))

from pathlib import Path
from typing import Annotated

import typer

import counterplay
from counterplay.cli import loading, options, terminal
from counterplay.core import defaults
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.text import counted, percent

DEAD_RULES_PRINTED = 10  # for each log

app = options.group("coverage", "Your detections, as Counterplay reads them.")


@app.command()
def show(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help=options.COVERAGE_KINDS)
    ] = None,
    covered: Annotated[
        bool, typer.Option("--covered", help="Print only the techniques that can alert.")
    ] = False,
    platform: Annotated[
        str | None, typer.Option(metavar="NAME", help="Count only the rules that run on this platform.")
    ] = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    as_json: options.Json = False,
) -> None:
    """List every technique's chance of detection, and each ID that was remapped or not understood."""
    coverage = loading.coverage(files, tests, logs, scale, attack).on([platform] if platform else [])

    def row(technique: str, chance: float) -> list[str]:
        origin = (
            "the file"
            if technique in coverage.listed
            else "its parent"
            if "." in technique
            else "its children"
        )
        limits = [
            *([f"ceiling {percent(coverage.ceiling[technique])}"] if technique in coverage.ceiling else []),
            *([f"effort {coverage.effort[technique]:g}"] if technique in coverage.effort else []),
        ]
        is_known = chance or technique in coverage.listed
        if own := coverage.tested.get(technique):
            origin, is_known = f"tests, {own.alerts} of {own.runs}", True
        elif technique in coverage.estimated:
            origin = "estimated"
        name = coverage.attack.full_name(technique)
        return [
            technique,
            percent(chance),
            origin if is_known else "",
            name + "".join(f"; {x}" for x in limits),
        ]

    def for_people() -> None:
        terminal.table(
            ["Technique", ">Detection", "From", "Name"],
            (row(*item) for item in coverage.detection.items() if item[1] or not covered),
        )
        detected = sum(chance > 0 for chance in coverage.detection.values())
        terminal.line(
            f"\n{detected} of {len(coverage.detection)} techniques of {coverage.attack.title} can alert."
        )
        _print_dead_rules(coverage)

    terminal.show(coverage.summary(), coverage.notes, as_json, for_people)


def _print_dead_rules(coverage: counterplay.Coverage) -> None:
    from counterplay.knowledge.logs import by_log

    for log, rules in by_log(coverage.dead_rules).items():
        terminal.line(f"\nDead without {log}: {counted(len(rules), 'rule')}")
        for rule in rules[:DEAD_RULES_PRINTED]:
            terminal.line(f"  {rule.title} ({rule.file})")
        terminal.and_more(len(rules) - DEAD_RULES_PRINTED)


@app.command()
def next_tests(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="The same as --coverage.")
    ] = None,
    coverage: options.CoverageFile = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="Techniques to list.")] = defaults.NEXT_TESTS,
    repeats: Annotated[
        bool, typer.Option("--repeats", help="List a technique again where a second test is worth more.")
    ] = False,
    budget: options.Budget = defaults.FIX_BUDGET,
    to: options.To = None,
    exclude: options.Exclude = None,
    library: options.Library = None,
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    novelty: options.Novelty = defaults.NOVELTY,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    as_json: options.Json = False,
) -> None:
    """List the techniques whose tests would most change the plan of chains fix."""
    covered = loading.coverage(loading.paths(files, coverage), tests, logs, scale, attack)
    with terminal.progress_shown() as progress:
        found = counterplay.next_tests(
            covered,
            count=count,
            repeats=repeats,
            budget=budget,
            to=to,
            exclude=exclude or (),
            library=counterplay.read_library(library, covered.attack) if library else None,
            threats=loading.threats(threat),
            platforms=platform or (),
            awareness=awareness,
            novelty=novelty,
            progress=progress,
        )

    def for_people() -> None:
        for number, test in enumerate(found.tests, 1):
            terminal.line(f"{number}. {test.technique} {test.name}\n   {test.reason}")

    terminal.show(found, (*covered.notes, *found.notes), as_json, for_people)


@app.command()
def template(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the CSV.")] = Path("coverage.csv"),
    threat: options.Threats = None,
    platform: options.Platforms = None,
    attack: options.AttackFile = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write a sheet to fill in, with the most important techniques first."""
    check_outputs([out], Kind.TEMPLATE, [attack, *(threat or ())], force=force)
    ids = counterplay.write_template(
        out,
        threats=loading.threats(threat),
        platforms=platform or (),
        attack=counterplay.read_attack(attack),
        force=force,
    )
    written = (
        f"Wrote {out}, with {len(ids)} techniques. From the top, fill in each one's chance of raising an "
        f"alert under detection, then run: counterplay assess --coverage {out}"
    )
    terminal.show({"out": str(out), "techniques": ids}, (), as_json, lambda: terminal.line(written))

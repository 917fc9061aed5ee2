import json
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

import counterplay
from counterplay.cli import guards, options
from counterplay.cli.chains.commands import print_last_line_headline, print_plan_headline as print_fixes
from counterplay.cli.decoys.printing import print_plan_headline as print_decoys
from counterplay.cli.terminal import line, progress_shown, say_notes, show
from counterplay.core import defaults
from counterplay.core.errors import InputError, in_file, listed
from counterplay.core.io.outputs import check_outputs, require_writable
from counterplay.core.io.seals import Kind
from counterplay.core.text import amount, counted, gap_text
from counterplay.formats import wording

FIXES_PRINTED = 3
RECIPE = Path("assess.toml")
REPORT_FILES = ("report.html", "assessment.json")


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help=f"Folder for the report; {defaults.DEMO_OUT} by default.")
    ] = None,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write the report for an invented mid-size company."""
    out = out or _demo_folder()
    check_outputs((out / name for name in REPORT_FILES), Kind.DEMO, force=force)
    with progress_shown() as progress:
        assessment = counterplay.run_demo(seed=seed, workers=workers, progress=progress)
    _finish(assessment, counterplay.write_report(assessment, out), as_json)


def _demo_folder() -> Path:
    import tempfile

    try:
        require_writable(Path(defaults.DEMO_OUT, "report.html"))
    except InputError:
        say_notes(["This folder cannot be written to, so the report goes into a temporary one."])
        return Path(tempfile.mkdtemp(prefix=f"{defaults.DEMO_OUT}-"))
    return Path(defaults.DEMO_OUT)


def assess(
    context: typer.Context,
    file: Annotated[
        Path | None,
        Argument(
            metavar="[RECIPE]",
            help="An assess.toml, or an assessment.json to run again. Options override it. "
            "With no --coverage, ./assess.toml is used.",
        ),
    ] = None,
    coverage: Annotated[
        list[Path] | None, Option(metavar="FILE", help=f"{options.COVERAGE_KINDS} Repeatable.")
    ] = None,
    network: Annotated[
        list[Path] | None, Option(metavar="FILE", help=f"{options.NETWORK_KINDS} Repeatable.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for report.html and assessment.json.")] = Path(
        defaults.OUT
    ),
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    novelty: options.Novelty = defaults.NOVELTY,
    budget: options.Budget = defaults.FIX_BUDGET,
    to: options.To = None,
    exclude: options.Exclude = None,
    library: options.Library = None,
    branches: options.Branches = defaults.BRANCHES,
    success: options.Success = defaults.SUCCESS,
    give_up: options.GiveUp = defaults.GIVE_UP,
    block: options.Block = defaults.BLOCK,
    monitoring: Annotated[
        float, Option(metavar="RATE", help="Added detection rate to spread over the worst chain.")
    ] = defaults.MONITORING,
    decoys: options.DecoyCount = defaults.DECOYS,
    entry: options.Entries = None,
    target: options.Targets = None,
    attackers: options.Attackers = None,
    undirected: options.Undirected = False,
    spend: Annotated[
        float | None, Option(metavar="B", help="One budget to share between detections and decoys.")
    ] = None,
    detection_cost: Annotated[float, Option(metavar="X", help="Under --spend, of one detection.")] = 1.0,
    decoy_cost: Annotated[float, Option(metavar="X", help="Under --spend, of one decoy.")] = 1.0,
    exports: Annotated[
        bool, Option("--exports", help="Also write Navigator layers, an Attack Flow and tickets.")
    ] = False,
    fail_above: options.FailAbove = None,
    time_limit: options.TimeLimit = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    seed: options.DrawSeed = None,
    workers: options.Workers = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Report on your coverage and network, in one page."""
    from counterplay.assess.from_files import recipe_file, rerun_notes

    file = recipe_file(file) if file else RECIPE if not (coverage or tests) and RECIPE.exists() else None
    recipe = _overridden(counterplay.read_recipe(file) if file else counterplay.Recipe(), context)
    guards.check_threshold(recipe.fail_above)
    names = (*REPORT_FILES, *(defaults.EXPORTS if recipe.exports else ()))
    check_outputs(
        (Path(recipe.out, name) for name in names), Kind.ASSESSMENT, [file, *recipe.files], force=force
    )
    with progress_shown() as progress:
        assessment = counterplay.run_recipe(recipe, workers=workers, progress=progress)
    if file and file.suffix.lower() == ".json":
        say_notes(rerun_notes(counterplay.read_assessment(file), assessment))
    release = counterplay.read_attack(recipe.attack) if recipe.exports else None
    _finish(assessment, counterplay.write_report(assessment, recipe.out, exports_for=release), as_json)
    if not recipe.exports and (
        left := [name for name in defaults.EXPORTS if Path(recipe.out, name).exists()]
    ):
        say_notes([f"Beside the report, but not from this run, and kept as your own: {listed(left)}."])
    guards.fail_if_above(assessment.chains.unseen, recipe.fail_above)


def _overridden(recipe: counterplay.Recipe, context: typer.Context) -> counterplay.Recipe:
    """With the options that the user typed."""
    typed = {
        name: value
        for name, value in context.params.items()
        if name in recipe.__struct_fields__
        and getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
    }
    if "attackers" in typed:
        typed["attackers"] = options.only(typed["attackers"], "--attackers")
    return msgspec.convert(
        msgspec.to_builtins(recipe) | msgspec.to_builtins(typed, enc_hook=str), type(recipe)
    )


def report(
    file: Annotated[Path, Argument(metavar="ASSESSMENT", help="A saved assessment.json.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder, or a name that ends in .html; beside it by default."),
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Draw the page of a saved assessment again."""
    from counterplay.assess.results import assessment_file

    page = (
        out
        if out and out.suffix.lower() in (".html", ".htm")
        else (out or (file if file.is_dir() else file.parent)) / "report.html"
    )
    assessment = counterplay.read_assessment(file)
    inputs = [assessment_file(file), *(assessment.recipe.files if assessment.recipe else ())]
    check_outputs([page], assessment.kind, inputs, force=force)
    with in_file(file):
        counterplay.draw_report(assessment, page)
    show({"out": str(page)}, (), as_json, lambda: line(f"Report: {page}"))


def _finish(assessment: counterplay.Assessment, page: Path, as_json: bool) -> None:
    def for_people() -> None:
        print_fixes(assessment.fixes)
        _print_first_picks(assessment.fixes, FIXES_PRINTED)
        for log in assessment.fixes.next_logs[:1]:
            line(f"  Collect next: {log.log}, which {wording.unlocks(assessment.fixes, log)}.")
        if last_line := assessment.fixes.last_line:
            print_last_line_headline(last_line)
            _print_first_picks(last_line, 1)
        worst = assessment.chains.actors[0]
        line(f"Least seen actor: {worst.name} ({worst.id}), unseen {wording.unseen(worst)}.")
        if assessment.spending:
            _print_spending(assessment.spending)
        elif assessment.decoys:
            print_decoys(assessment.decoys.plan)
        line(f"Report: {page}")

    show(json.loads(assessment.to_json()) if as_json else None, assessment.notes, as_json, for_people)


def _print_first_picks(plan: counterplay.FixPlan, most: int) -> None:
    for pick in plan.picks[:most]:
        line(f"  Detect first: {pick.technique} {pick.name}{'' if pick.actors else ' (inferred)'}")
        if pick.needs_logs:
            line(f"    {wording.needs(pick)}")


def _print_spending(spending: counterplay.Spending) -> None:
    best = spending.best
    line(
        f"Apart from that advice, with {amount(spending.prices.budget)} to spend on the network:\n"
        f"Expected loss: {amount(spending.loss_today)} today, {amount(best.loss)} with "
        f"{counted(len(best.detections), 'detection')} and {counted(best.decoys, 'decoy')} "
        f"(gap {gap_text(best.gap, spending.loss_today) or 0}); {amount(spending.detections_only.loss)} with "
        f"detections alone, {amount(spending.decoys_only.loss)} with decoys alone."
    )
    for item in best.detections:
        line(f"  Detect: {item.technique} {item.name}")
    for decoy in best.deploy.descriptions:
        line(f"  Deploy today: {decoy}")

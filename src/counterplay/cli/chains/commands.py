from typing import Annotated

import typer

import counterplay
from counterplay.cli import guards, loading, options
from counterplay.cli.chains import graphs as chain_graphs, training as chain_training
from counterplay.cli.chains.backtest import backtest
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.errors import listed
from counterplay.core.io.seals import Kind
from counterplay.core.text import counted, percent, rough
from counterplay.formats import wording

INTERVALS = "Unseen shares are means, with their 80% intervals in brackets."

app = options.group("chains", "Which attack chains you would miss, and what to fix first.")


@app.command()
def rank(
    coverage: options.CoverageFile = None,
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    novelty: options.Novelty = defaults.NOVELTY,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Actors to print; JSON holds them all.")] = 10,
    layer: options.LayerOut = None,
    flow: options.FlowOut = None,
    graphml: options.GraphmlOut = None,
    dot: options.DotOut = None,
    fail_above: options.FailAbove = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Rank actors by their chance of raising no alert before exfiltration or impact."""
    guards.check_threshold(fail_above)
    covered = loading.coverage(coverage, tests, logs, scale, attack)
    files = guards.exports(
        Kind.RANKING,
        [*loading.paths(coverage, tests, logs), attack, *(threat or ())],
        force,
        layer=layer,
        flow=flow,
        graphml=graphml,
        dot=dot,
    )
    ranking = counterplay.rank_chains(
        covered,
        threats=loading.threats(threat),
        platforms=platform or (),
        awareness=awareness,
        novelty=novelty,
    )
    if files:
        counterplay.export(ranking, covered, **files)

    def for_people() -> None:
        levels = ", ".join(
            f"{rough(level.still_unseen[-1])} at {level.awareness:g}" for level in ranking.reach
        )
        line(f"Unseen: {wording.unseen(ranking)} of attacks, over {counted(len(ranking.actors), 'actor')}.")
        line(INTERVALS)
        line(f"By the attacker's awareness of your coverage: {levels}.\n")
        table(
            ["ID", "Actor", ">Unseen", "Likeliest unseen chain (* inferred)"],
            (
                [
                    actor.id,
                    actor.name,
                    wording.unseen(actor),
                    " ".join(s.technique + "*" * s.inferred for s in actor.steps),
                ]
                for actor in ranking.actors[:top]
            ),
        )
        worst, names = ranking.actors[0], {stage.key: stage.name for stage in ranking.stages}
        where = f" on {worst.platforms[0]}" if worst.platforms else ""
        line(f"\nThe worst chain, {worst.name}{where} (most attacks skip some of its stages):")
        table(
            ["Stage", "Technique", ">Detection", "Name"],
            (
                [names[step.tactic], step.technique + "*" * step.inferred, percent(step.detection), step.name]
                for step in worst.steps
            ),
        )

    show(ranking, (*covered.notes, *ranking.notes), as_json, for_people)
    guards.fail_if_above(ranking.unseen, fail_above)


@app.command()
def fix(
    coverage: options.CoverageFile = None,
    budget: options.Budget = defaults.FIX_BUDGET,
    to: options.To = None,
    exclude: options.Exclude = None,
    library: options.Library = None,
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    novelty: options.Novelty = defaults.NOVELTY,
    layer: options.LayerOut = None,
    tickets: options.TicketsOut = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Choose the detections that lower the unseen chance most."""
    covered = loading.coverage(coverage, tests, logs, scale, attack)
    files = guards.exports(
        Kind.FIXES,
        [*loading.paths(coverage, tests, logs, library), attack, *(threat or ())],
        force,
        layer=layer,
        tickets=tickets,
    )
    with progress_shown() as progress:
        plan = counterplay.fix_first(
            covered,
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
    if files:
        counterplay.export(plan, covered, **files)
    show(plan, (*covered.notes, *plan.notes), as_json, lambda: _print_plan(plan))


app.command()(backtest)
for command in (chain_graphs.generate, chain_graphs.evaluate, chain_training.train, chain_graphs.order):
    app.command()(command)


def print_plan_headline(plan: counterplay.FixPlan) -> None:
    line(f"Unseen: {_outcome(plan)}")
    line(INTERVALS)


def print_last_line_headline(last_line: counterplay.FixPlan) -> None:
    line("Last line of defence, outside the budget: attacks that exfiltrate or do damage.")
    line(f"Unseen while they do so: {_outcome(last_line)}")


def _outcome(plan: counterplay.FixPlan) -> str:
    if not plan.picks:
        return f"{wording.before(plan)}. No detection within the budget lowers that."
    return (
        f"{wording.before(plan)} today, {wording.after(plan)} with "
        f"{counted(len(plan.picks), 'new detection')}: {wording.removed(plan, plan.unseen_after)} fewer "
        f"({wording.proof(plan)})."
    )


def _print_plan(plan: counterplay.FixPlan) -> None:
    print_plan_headline(plan)
    _print_picks(plan, "")
    if plan.next_logs:
        line("\nWhich log source next? Each figure is for that log alone.")
    for number, log in enumerate(plan.next_logs, 1):
        line(f"{number}. {log.log} {wording.unlocks(plan, log)}.")
    if plan.last_line:
        line()
        print_last_line_headline(plan.last_line)
        _print_picks(plan.last_line, "L")


def _print_picks(plan: counterplay.FixPlan, mark: str) -> None:
    for number, pick in enumerate(plan.picks, 1):
        line(f"\n{mark}{number}. {pick.technique} {pick.name}")
        line(f"   Raise {wording.rise(pick)}, effort {pick.effort:g}")
        for rule in pick.rules:
            line(f"   Enable: {rule.title} ({rule.file})")
        so_far = f"; {wording.removed(plan, pick.unseen_after)} with those above" * (number > 1)
        line(f"   Removes: {wording.part(plan, pick.gain)} of those unseen today{so_far}")
        if pick.together_with:
            line(f"   Pays off together with: {listed(pick.together_with)}")
        if pick.own_rules:
            line(f"   Your nearest rules: {listed((rule.title for rule in pick.own_rules), 3)}")
        line(f"   Used by: {listed(pick.actors, 4) or 'no actor of the profile on record; it is inferred'}")
        if pick.inferred_for:
            line(f"   Inferred for: {listed(pick.inferred_for, 4)}")
        line(f"   Log sources: {listed(pick.log_sources, 30) or 'ATT&CK names none'}")
        if pick.needs_logs:
            line(f"   {wording.needs(pick)}")
        if other := pick.alternative:
            removed = wording.removed(plan, other.unseen_after)
            line(f"   Next best: {other.technique} {other.name} (the plan then removes {removed})")

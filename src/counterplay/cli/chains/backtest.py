from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import counterplay
from counterplay.cli import loading, options
from counterplay.cli.terminal import and_more, line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.text import counted, estimate, percent

if TYPE_CHECKING:
    from counterplay.chains.results import Passing, Raised, SetScore

VERDICTS = {
    "ours": "our plan beats the list of popular techniques, so prefer the plan",
    "popular": "the list of popular techniques beats our plan, so look at its picks before you build ours",
    "noise": "our plan and the list of popular techniques are within noise, so this test favours neither",
    "too few": "there is too little evidence to choose between our plan and the list of popular techniques",
}


def backtest(
    coverage: options.CoverageFile = None,
    incidents: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="Your own intrusions, in place of ATT&CK's campaigns: Attack Flow files, Navigator layers "
            "or lists of techniques, or a folder of them. Repeatable; each is scored apart.",
        ),
    ] = None,
    budget: options.Budget = defaults.FIX_BUDGET,
    to: options.To = None,
    exclude: options.Exclude = None,
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    novelty: options.Novelty = defaults.NOVELTY,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="Intrusions to print of each set; JSON holds them all.")
    ] = 15,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    as_json: options.Json = False,
) -> None:
    """Replay real intrusions before and after the plan, beside a list of popular techniques."""
    covered = loading.coverage(coverage, tests, logs, scale, attack)
    with progress_shown() as progress:
        result = counterplay.backtest_plan(
            covered,
            [counterplay.read_intrusions(path, covered.attack) for path in incidents or ()],
            budget=budget,
            to=to,
            exclude=exclude or (),
            threats=loading.threats(threat),
            platforms=platform or (),
            awareness=awareness,
            novelty=novelty,
            progress=progress,
        )
    show(result, (*covered.notes, *result.notes), as_json, lambda: _print(result, top))


def _print(result: counterplay.Backtest, top: int) -> None:
    for scored in result.sets:
        _print_answer(scored)
    for scored in result.sets:
        _print_intrusions(scored, top)
    if result.without_campaigns:
        line("For a fair test, both plans were made as if ATT&CK had recorded no campaign.")
        line("Ours may therefore differ from that of `chains fix`, which learns from the campaigns too.\n")
    _print_picks("Our plan", result.plan)
    line()
    _print_picks("The list of popular techniques", result.popularity_list)


def _print_answer(scored: SetScore) -> None:
    where = f"On {scored.name} ({counted(scored.attacks, 'intrusion')})"
    if not scored.effective_attacks:
        line(f"{where}, today's coverage is certain to alert, so no plan can do better.\n")
        return
    line(f"{where}, {VERDICTS[scored.verdict]}.")
    line(
        f"Of what you miss today, our plan leaves {percent(scored.ours)} "
        f"and the list {percent(scored.popular)}."
    )
    if scored.stderr:
        line(f"The standard error of the difference is {percent(scored.stderr)[:-1]} percentage points.")
    if scored.verdict == "too few" and round(scored.effective_attacks) < scored.attacks:
        line(f"Nearly all of that rests on {counted(round(scored.effective_attacks), 'intrusion')}.")
    line()


def _print_intrusions(scored: SetScore, top: int) -> None:
    def chances(*passing: Passing) -> list[str]:
        return [estimate(each.unseen, each.low, each.high) for each in passing]

    line(f"The chance of passing with no alert, and its 80% interval, in {scored.name}:")
    rows = [
        [
            item.name + " (not scored)" * (not item.is_scored),
            *chances(item.today, item.after_ours, item.after_popular),
            " ".join(item.meets_ours) or "none",
        ]
        for item in scored.intrusions[:top]
    ]
    average = ["On average", *chances(scored.today, scored.after_ours, scored.after_popular)]
    table(
        ["Intrusion", "Today", "After our plan", "After the list", "Our picks that it meets"],
        [average] * (scored.attacks > 1) + rows,
    )
    and_more(len(scored.intrusions) - top)
    line()


def _print_picks(title: str, picks: tuple[Raised, ...]) -> None:
    if not picks:
        line(f"{title} is empty: no detection within the budget helps.")
        return
    line(f"{title}:")
    table(
        ["Technique", ">Today", ">Raised to", "Name"],
        ([at.technique, percent(at.detection_before), percent(at.detection_after), at.name] for at in picks),
    )

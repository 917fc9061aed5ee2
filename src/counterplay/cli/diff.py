from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import counterplay
from counterplay.cli import guards, options
from counterplay.cli.terminal import and_more, line, say, say_notes, show, table
from counterplay.core.errors import listed
from counterplay.core.text import amount, counted, estimate, percent, rough

MOST_TECHNIQUES, MOST_RULES, MOST_ACTORS = 15, 200, 3


def diff(
    old: Annotated[Path, Argument(metavar="OLD", help="An assessment.json, or its folder.")],
    new: Annotated[Path, Argument(metavar="NEW", help="A later one.")],
    fail_above: options.FailAbove = None,
    fail_if_worse: Annotated[
        bool,
        Option(
            "--fail-if-worse", help="Exit with 1 if any technique lost coverage, or more attacks go unseen."
        ),
    ] = False,
    attack: options.AttackFile = None,
    as_json: options.Json = False,
) -> None:
    """Explain what changed between two assessments."""
    guards.check_threshold(fail_above)
    found = counterplay.diff_assessments(
        counterplay.read_assessment(old),
        counterplay.read_assessment(new),
        attack=counterplay.read_attack(attack) if attack else None,
    )
    show(found, found.notes, as_json, lambda: _print(found))
    if not _model_alone_is_above(found, fail_above):
        guards.fail_if_above(found.unseen_new, fail_above)
    if fail_if_worse:
        _fail_if_worse(found)


def _fail_if_worse(found: counterplay.Diff) -> None:
    if not found.is_worse:
        return
    if found.lost:
        apart, ids = (
            ", apart from the change of model" * found.model_changed,
            [at.technique for at in found.lost],
        )
        say(f"Failed: {counted(len(ids), 'technique')} lost coverage{apart}: {listed(ids)}.")
    elif found.rules_gone:
        say(f"Failed: {counted(len(found.rules_gone), 'rule')} went.")
    else:
        old, new = percent(found.unseen_old, 4), percent(found.unseen_new, 4)
        say(f"Failed: the mean share of unseen attacks rose from {old} to {new}.")
    raise Exit(guards.CHECK_FAILED)


def _model_alone_is_above(found: counterplay.Diff, most: float | None) -> bool:
    """The threshold was set for the old model's figures, which met it, and the coverage is no worse."""
    excused = (
        found.model_changed
        and guards.is_above(found.unseen_new, most)
        and not guards.is_above(found.unseen_old, most)
        and not found.is_worse
    )
    if excused:
        say_notes(["The new share is above --fail-above, which passes as the model changed. Set it anew."])
    return excused


def _points(change: float | None) -> str:
    return "" if change is None else f"{100 * change:+.2g}" if change else "0"


def _shown(setting: object) -> str:
    return (
        (listed(setting) if isinstance(setting, list | tuple) else str(setting))
        if setting not in (None, [], ())
        else "none"
    )


def _print_losses(found: counterplay.Diff) -> None:
    if found.lost:
        line(f"Lost coverage: {counted(len(found.lost), 'technique')}.")
        falls = (
            [at.technique, percent(at.old), percent(at.new), at.platform or ""]
            for at in found.lost[:MOST_TECHNIQUES]
        )
        table(["Technique", ">Was", ">Is", "Platform" * any(at.platform for at in found.lost)], falls)
        and_more(len(found.lost) - MOST_TECHNIQUES)
        line()
    if found.rules_gone:
        line(f"Rules that went: {len(found.rules_gone):,}.")
        rows = ([at.title, " ".join(at.techniques), at.why, at.file] for at in found.rules_gone[:MOST_RULES])
        table(["Rule", "Techniques", "Why", "File"], rows)
        and_more(len(found.rules_gone) - MOST_RULES)
        line()


def _print(found: counterplay.Diff) -> None:
    was = estimate(found.unseen_old, found.old_low, found.old_high)
    line(f"Unseen: {was} -> {estimate(found.unseen_new, found.new_low, found.new_high)}.")
    if found.model_changed:
        line("The model changed, so these two figures cannot be compared.")
    if found.by_coverage or found.by_assumptions:
        line(
            f"In percentage points: {_points(found.by_coverage)} from detections, "
            f"{_points(found.by_assumptions)} from the settings and the release."
        )
    for change in found.settings:
        line(f"Setting {change.name}: {_shown(change.old)} -> {_shown(change.new)}")
    if found.inputs:
        line(f"Inputs that differ: {listed(change.name for change in found.inputs)}.")
    if found.techniques:
        better = sum(item.new > item.old for item in found.techniques)
        line(f"\nDetected better: {counted(better, 'technique')}. Worse: {len(found.lost):,}.")
        rows = (
            [item.technique, percent(item.old), percent(item.new), _points(item.effect), item.name]
            for item in found.techniques[:MOST_TECHNIQUES]
        )
        was = ">Was, on this scale" if found.model_changed else ">Was"
        table(["Technique", was, ">Is", ">Points unseen" * (found.by_coverage is not None), "Name"], rows)
        and_more(len(found.techniques) - MOST_TECHNIQUES)
        line()
    elif not found.lost:
        line(
            "No technique's detection changed" + (", as far as can be told." if found.model_changed else ".")
        )
    _print_losses(found)
    if found.last_line:
        line(f"Last line of defence: unseen {rough(found.last_line.old)} -> {rough(found.last_line.new)}")
    for change in found.actors[:MOST_ACTORS]:
        line(f"{change.name}: unseen {rough(change.old)} -> {rough(change.new)}")
    for what, ids in (
        ("Advice that was done", found.fixes_done),
        ("No longer advised", found.fixes_dropped),
        ("Newly advised", found.fixes_new),
    ):
        if ids:
            line(f"{what}: {listed(ids)}.")
    for change in found.losses:
        old, new = ("none" if loss is None else amount(loss) for loss in (change.old, change.new))
        line(f"Expected loss {change.name}: {old} -> {new}")

from typing import Annotated, Literal

from typer import Argument, Option

import counterplay
from counterplay.cli import options
from counterplay.cli.terminal import line, progress_shown, show

app = options.group("attack", "The ATT&CK release in use.")


@app.command()
def info(attack: options.AttackFile = None, as_json: options.Json = False) -> None:
    """Show the release, its tactics and its sizes."""
    release = counterplay.read_attack(attack)
    summary = release.summary()

    def for_people() -> None:
        line(release.title)
        line(f"Tactics: {', '.join(tactic.name for tactic in release.tactics)}")
        line(f"Techniques: {summary.techniques}, of which {summary.sub_techniques} are sub-techniques")
        line(f"Actors: {summary.groups} groups, {summary.campaigns} campaigns, {summary.software} software")
        line(f"Platforms: {', '.join(summary.platforms) or 'none'}")
        line(summary.notice)

    show(summary, (), as_json, for_people)


@app.command()
def update(
    domain: Annotated[
        Literal["enterprise", "ics", "mobile", "capec"],
        Argument(case_sensitive=False, help="What to download."),
    ] = "enterprise",
    release: Annotated[str | None, Option(metavar="V", help="Such as 18.1; the newest by default.")] = None,
    url: Annotated[
        str | None, Option(metavar="ADDRESS", help="A mirror of MITRE's index.json, or of CAPEC's bundle.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Download an official ATT&CK release, or CAPEC, into your cache."""
    with progress_shown() as progress:
        done = counterplay.update_attack(domain, release=release, url=url, progress=progress)
    use = {
        "enterprise": "Every command now uses it; --attack built-in goes back.",
        "capec": "`net from-capec` now uses it.",
    }.get(domain, f"Use it with --attack {domain}.")
    show(done, (), as_json, lambda: line(f"Saved {done.name} as {done.file}. {use}"))

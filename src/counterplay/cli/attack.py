import counterplay
from counterplay.cli import options
from counterplay.cli.terminal import line, show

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

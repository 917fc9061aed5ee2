"""The `net` commands that find and show strategies."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

import counterplay
from counterplay.cli import options
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.errors import InputError
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.text import counted, name_key, percent

if TYPE_CHECKING:
    from counterplay.nets.results import Move

MOVES_PRINTED = 12


def load(
    file: Path, strategies: list[Path] | None
) -> tuple[counterplay.Net, list[counterplay.Strategy | counterplay.Policy]]:
    net = counterplay.read_net(file)
    return net, [counterplay.read_strategy(path, net) for path in strategies or ()]


def optimize(
    file: options.NetFile,
    player: Annotated[str, typer.Option(metavar="NAME", help="Whose strategy to find.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to save it: TOML, or safetensors for a network.")
    ],
    method: Annotated[
        Literal["gradient", "ppo", "dqn", "monte-carlo", "static"], typer.Option(help="How to find it.")
    ] = "gradient",
    strategy: options.Strategies = None,
    cost: options.Cost = None,
    aim: Annotated[
        Literal["goal", "deny"] | None,
        typer.Option(help="Reach its own goal, or keep the others from theirs; the net's by default."),
    ] = None,
    episodes: options.Episodes = defaults.FINAL_EPISODES,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="Training steps of ppo, dqn or monte-carlo.")
    ] = None,
    actions: Annotated[
        Literal["rates", "changes", "update", "pair"] | None,
        typer.Option(help="One of the paper's kinds of action, for ppo or dqn."),
    ] = None,
    per_firing: Annotated[int, typer.Option(metavar="N", help="dqn's updates before a firing.")] = 1,
    rollouts: Annotated[
        int, typer.Option(metavar="N", help="Roll-outs in a training reward.")
    ] = defaults.ROLLOUTS,
    credit: Annotated[
        Literal["action", "step"], typer.Option(help="What the roll-outs reward; the paper's is step.")
    ] = "action",
    max_steps: options.MaxSteps = defaults.MAX_STEPS,
    max_states: options.MaxStates = defaults.MAX_STATES,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find one player's best strategy, with a bound on any other."""
    with progress_shown() as progress:
        net, opponents = load(file, strategy)
        check_outputs([out], Kind.STRATEGY, [file, *(strategy or ())], force=force)
        result = counterplay.optimize(
            net,
            player,
            method=method,
            opponents=opponents,
            cost=cost,
            aim=aim,
            episodes=episodes,
            steps=steps,
            actions=counterplay.Actions(actions or "update", per_firing=per_firing)
            if actions or per_firing != 1
            else None,
            rollouts=rollouts,
            credit=credit,
            max_steps=max_steps,
            max_states=max_states,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    counterplay.write_strategy(result.strategy, out)

    def for_people() -> None:
        print_moves(net, result.moves)
        exact = "" if result.exact_reward is None else f"; exactly {result.exact_reward:.3f}"
        error = f" +- {result.static_stderr:.3f}" if result.static_stderr else ""
        earned = f"{result.reward:.3f} +- {result.stderr:.3f}"
        line(f"\n{result.player} earns {earned} in {result.episodes:,} fresh episodes{exact}.")
        line(f"With no strategy at all it earns {result.static_reward:.3f}{error}.")
        if net.player(result.player).strategy:
            line("The net holds a strategy for it, whose reward `net solve` gives.")
        if result.bound is None:
            line("An upper bound is out of reach for this net and these opponents.")
        else:
            line(f"No strategy earns more than {result.bound:.3f}, even with the whole net in view.")
        chances = (
            f"{name} {percent(outcome.goal_probability, 3)}" for name, outcome in result.players.items()
        )
        line(f"Chance of reaching the goal: {', '.join(chances)}.")
        line(f"Found in {result.seconds:.1f} s. Wrote {out}")

    document = msgspec.structs.asdict(result) | {"strategy": str(out)}
    show(document, result.notes, as_json, for_people)


def equilibrium(
    file: options.NetFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for each player's strategy.")
    ] = None,
    cost: options.Cost = None,
    deny: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A player who aims to keep the others from their goals."),
    ] = None,
    rounds: Annotated[
        int, typer.Option(metavar="N", help="The most rounds of best responses.")
    ] = defaults.ROUNDS,
    episodes: options.Episodes = defaults.FINAL_EPISODES,
    max_steps: options.MaxSteps = defaults.MAX_STEPS,
    max_states: options.MaxStates = defaults.MAX_STATES,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Let every player adapt, and show what each could still gain."""
    with progress_shown() as progress:
        net = counterplay.read_net(file)
        keys = [name_key(player.name)[:40] for player in net.players]
        names = (
            keys
            if all(keys) and len(set(keys)) == len(keys)
            else [f"player{at + 1}" for at in range(len(keys))]
        )
        paths = {
            player.name: out / f"{name}.toml" for player, name in zip(net.players, names, strict=True) if out
        }
        check_outputs(paths.values(), Kind.STRATEGY, [file], force=force)
        result = counterplay.find_equilibrium(
            net,
            cost=cost,
            aims=dict.fromkeys(deny or (), "deny"),
            rounds=rounds,
            episodes=episodes,
            max_steps=max_steps,
            max_states=max_states,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    saved = {found.player: paths[found.player] for found in result.strategies if out}
    for found in result.strategies if out else ():
        counterplay.write_strategy(found, saved[found.player])

    def for_people() -> None:
        for name, side in result.players.items():
            line(f"{name}:")
            print_moves(net, side.moves)
            line()
        table(
            [
                "Player",
                ">Reward",
                ">Std. error",
                ">Reaches goal",
                ">Best response gains",
                ">No response gains over",
            ],
            (
                [
                    name,
                    f"{side.reward:.3f}",
                    f"{side.stderr:.3f}",
                    percent(side.goal_probability, 3),
                    f"{side.gain:.3f}" + (f" +- {side.gain_stderr:.3f}" if side.gain_stderr else ""),
                    "out of reach" if side.gain_bound is None else f"{side.gain_bound:.3f}",
                ]
                for name, side in result.players.items()
            ),
        )
        line(f"\n{counted(result.rounds, 'round')} of best responses, in {result.seconds:.1f} s.")
        for path in saved.values():
            line(f"Wrote {path}")

    document = msgspec.structs.asdict(result) | {"files": {name: str(path) for name, path in saved.items()}}
    show(document, result.notes, as_json, for_people)


def explain(
    file: options.NetFile,
    strategy: options.Strategies = None,
    seed: options.Seed = defaults.SEED,
    as_json: options.Json = False,
) -> None:
    """Print what the strategies do, as a table."""
    with progress_shown():
        net, strategies = load(file, strategy)
        players = [given.player for given in strategies] or [
            each.name for each in net.players if each.strategy
        ]
        if not players:
            raise InputError(f"{file}: the net holds no strategy. Give one with --strategy.")
        moves = {name: counterplay.moves_of(net, name, strategies=strategies, seed=seed) for name in players}

    def for_people() -> None:
        for name, own in moves.items():
            line(f"{name}:")
            print_moves(net, own)

    show({"moves": moves}, (), as_json, for_people)


def print_moves(net: counterplay.Net, moves: Sequence[Move], most: int = MOVES_PRINTED) -> None:
    """The commonest moves, in the order that they come."""
    if not moves:
        line("It changes no rate.")
        return
    descriptions = {item.name: item.description for item in net.transitions}
    meanings = {place.name: place.description for place in net.places}

    def titled(name: str, description: str) -> str:
        return f"{name}: {description}" if description else name

    commonest = sorted(moves, key=lambda move: -move.share)[:most]
    rows = []
    for move in (move for move in moves if move in commonest):
        seen = [
            titled(f"{name} x{tokens}" if tokens > 1 else name, meanings[name])
            for name, tokens in move.marking.items()
        ]
        rows.append([percent(move.share), "\n".join(seen) or "Nothing yet"])
        for change in move.changes:
            title = f"  -> {titled(change.transition, descriptions[change.transition])}"
            rows.append(["", title, f"{change.after - change.before:+.3g}", f"{change.after:g}"])
    table([">Episodes", "What it sees, and -> the rates that it changes", ">By", ">To"], rows)
    if len(moves) > most:
        line(f"And {counted(len(moves) - most, 'rarer view')}; --json has them all.")

"""Slips in a net: what its arcs show, and what its reachability graph shows."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, listed
from counterplay.core.progress import Progress, silent
from counterplay.core.text import percent
from counterplay.nets.exact.graph import Graph, OutOfReach, build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.model.flow import Flow
from counterplay.nets.model.match import Match, controllers
from counterplay.nets.model.net import Net
from counterplay.nets.model.validate import validate_net
from counterplay.nets.results import Finding, NetCheck

MESSAGES = {
    "nothing-fires": "At the start a goal is marked, or no transition has its tokens and a rate.",
    "dead-transition": "{} can never fire, whatever the players do. Check its inputs and its rate.",
    "unreachable-goal": "The goal {} can never be marked, whatever the players do.",
    "unread-flag": "{} is marked along the way, but no transition reads it and no player sees it.",
    "lost-token": "{} takes a token and passes none on that can move again. Is an output missing?",
    "unbounded-place": "Any number of tokens can gather in {}. In a flag, that is harmless.",
    "maybe-unbounded-place": "The arcs let {} gather any number of tokens, unless inhibitors prevent it.",
    "unused-rule": "Rule {} never applies: an earlier one matches first, or its marking never comes.",
}


@checked
def check_net(
    net: Net,
    *,
    count_markings: bool = False,
    max_states: int = defaults.MAX_STATES,
    progress: Progress = silent,
) -> NetCheck:
    """Look for mistakes in a net, such as a transition that can never fire. A wrong net raises no error.

    Args:
        net: The net to check. `read_net(path, validate=False)` reads one that is wrong.
        count_markings: Also count the reachable markings.
        max_states: The most states to list. In a larger net, only the arcs are checked.
        progress: Called with a description of the work and the share that is done.

    Returns:
        The errors and warnings, and whether the net can run.
    """
    size = len(net.places), len(net.transitions)
    try:
        validate_net(net)
    except InputError as error:
        errors = tuple(Finding("invalid", "error", (), problem) for problem in error.problems)
        return NetCheck(*size, errors, can_run=False, markings=None, is_complete=False, notes=net.notes)
    flow, bare, notes = Flow(net), net, list(net.notes)
    for player in net.players:
        bare = bare.with_player(player.name, strategy=())
    try:
        graph = build_graph(Match(bare, {}), max_states, free=controllers(net), progress=progress)
    except OutOfReach:
        graph = None
        notes.append(
            f"The net has over {max_states:,} states (`max_states=`), so only its arcs were checked."
        )
    findings = [*_dead_parts(net, flow, graph), *_loose_ends(net, flow)]
    findings += (
        _found("unbounded-place", _unbounded(graph), together=True)
        if graph
        else _maybe_unbounded(net, flow, notes)
    )
    if graph:
        findings += _in_play(net, graph, max_states, notes)

    markings = None
    if count_markings and any(finding.kind == "unbounded-place" for finding in findings):
        notes.append("The markings cannot be counted: with an unbounded place, there is no end to them.")
    elif count_markings:
        try:
            markings = build_graph(
                Match(bare, {}), max_states, free=controllers(net), reduce=False, progress=progress
            ).states
        except OutOfReach:
            notes.append(f"The count of markings stopped at the limit of {max_states:,} (`max_states=`).")
    can_run = all(finding.severity == "warning" for finding in findings)
    return NetCheck(*size, tuple(findings), can_run, markings, graph is not None, tuple(notes))


def _found(kind: str, names: Iterable[str], *, together: bool = False) -> list[Finding]:
    names = tuple(names)
    groups = [names][: len(names)] if together else [(name,) for name in names]
    return [Finding(kind, "warning", group, MESSAGES[kind].format(listed(group))) for group in groups]


def _dead_parts(net: Net, flow: Flow, graph: Graph | None) -> list[Finding]:
    goals = dict.fromkeys(goal for player in net.players for goal in player.goals)
    if graph:
        live = [graph.rate_vector.order[at] for at in np.unique(graph.edge_transitions())]
    else:
        live = [item for item in net.transitions if item.inputs.keys() <= flow.depth.keys()]
        live = [item for item in live if item.rate or item.player or item.modifiers]
    if not live:
        return [Finding("nothing-fires", "error", (), MESSAGES["nothing-fires"])]
    fired, marked = {item.name for item in live}, {place for item in live for place in item.outputs}
    return [
        *_found("dead-transition", (item.name for item in net.transitions if item.name not in fired)),
        *_found("unreachable-goal", (goal for goal in goals if goal not in marked)),
    ]


def _loose_ends(net: Net, flow: Flow) -> Iterator[Finding]:
    """A place that nothing reads is a flag if a token moves on beside it, and otherwise an ending."""
    goals = {goal for player in net.players for goal in player.goals}
    read = {place for item in net.transitions for place in item.reads}
    seen = {place for player in net.players for place in player.observes}
    moving = goals | {place for item in net.transitions for place in item.inputs}
    flags = {
        place for item in net.transitions if not moving.isdisjoint(item.outputs) for place in item.outputs
    }
    unread = flags - read - seen - goals
    yield from _found("unread-flag", (place.name for place in net.places if place.name in unread))
    yield from _found(
        "lost-token",
        (
            item.name
            for item in net.transitions
            if item.inputs and moving.isdisjoint(item.outputs) and item.outputs.keys() <= read
        ),
    )


def _unbounded(graph: Graph) -> list[str]:
    """A place whose tokens matter is counted in the states, so round a loop it falls as far as it rises."""
    blocks = np.repeat(np.arange(len(graph.block_starts) - 1), np.diff(graph.block_starts))
    sources, transitions = blocks[graph.sources()], graph.edge_transitions()
    looping = sources == blocks[graph.edges["target"]]
    net, shape = graph.rate_vector.net, (len(graph.block_starts), len(graph.rate_vector.order))
    fired = sparse.csr_array((np.ones(looping.sum()), (sources[looping], transitions[looping])), shape)
    moves = _incidence(msgspec.structs.replace(net, transitions=tuple(graph.rate_vector.order))).T
    grows = ((fired @ (moves > 0)) > 0) > ((fired @ (moves < 0)) > 0)
    return [place.name for place, count in zip(net.places, grows.sum(axis=0), strict=True) if count]


def _maybe_unbounded(net: Net, flow: Flow, notes: list[str]) -> list[Finding]:
    """The places that some mix of firings fills without draining any."""
    moves, places = _incidence(net), len(net.places)
    bounded = moves[[place.bound is not None for place in net.places]]
    goals = {goal for player in net.players for goal in player.goals}
    repeats = [
        item.inputs.keys() <= flow.depth.keys() and goals.isdisjoint(item.outputs) for item in net.transitions
    ]
    solved = linprog(
        np.append(np.zeros(len(repeats)), -np.ones(places)),
        A_ub=sparse.block_array([[-moves, sparse.eye_array(places)], [bounded, None]]),
        b_ub=np.zeros(places + bounded.shape[0]),
        bounds=[(0, None if may else 0) for may in repeats] + [(0, 1)] * places,
    )
    if not solved.success:
        notes.append(f"Unbounded places could not be looked for, as the solver failed: {solved.message}")
        return []
    growth = solved.x[len(repeats) :]
    growing = (place.name for place, share in zip(net.places, growth, strict=True) if share > 0.5)
    return _found("maybe-unbounded-place", growing, together=True)


def _incidence(net: Net) -> sparse.csr_array:
    """[place, transition]"""
    index = {place.name: at for at, place in enumerate(net.places)}
    moves = sparse.dok_array((len(net.places), len(net.transitions)))
    for column, item in enumerate(net.transitions):
        for place, tokens in item.token_changes.items():
            moves[index[place], column] = tokens
    return moves.tocsr()


def _in_play(net: Net, graph: Graph, max_states: int, notes: list[str]) -> list[Finding]:
    """What goes wrong at the net's own rates, under its own strategies."""
    rules = [f"{at} of {player.name}" for player in net.players for at in range(1, len(player.strategy) + 1)]
    try:
        graph = build_graph(Match(net, {}), max_states) if rules else graph
        chain = Markov(graph, graph.rate_vector.values)
    except OutOfReach as error:
        notes.append(f"Endless loops were not looked for: {error}")
        return []
    findings = _found(
        "unused-rule", (rule for rule, is_used in zip(rules, graph.used_rules, strict=True) if not is_used)
    )
    trapped = chain.endless & (chain.visits > 0)
    if trapped.any():
        in_loop = chain.endless[graph.sources()] & (chain.uncut_rates > 0)
        looping = {graph.rate_vector.order[at].name for at in np.unique(graph.edge_transitions()[in_loop])}
        names = tuple(item.name for item in net.transitions if item.name in looping)
        share = percent(chain.visits[trapped].sum())
        message = f"{share} of episodes never end: they loop through {listed(names)}."
        findings.append(Finding("endless-loop", "warning", names, message))
    return findings

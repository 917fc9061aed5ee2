"""Every CAPEC pattern that has an execution flow, built and simulated."""

import time
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from counterplay.builders.capec import FROM_COVERAGE, Assumptions, Steps, build_nets
from counterplay.builders.stages import ATTACKER, DEFENDER
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.chunks import StopFlag, run_each
from counterplay.core.cluster.run import connected
from counterplay.core.errors import InputError, require_seed
from counterplay.core.io.files import StrPath
from counterplay.core.io.outputs import write_atomically
from counterplay.core.io.seals import Kind
from counterplay.core.progress import Progress, silent
from counterplay.formats.mitre.capec import read_capec
from counterplay.formats.nets.files import net_file
from counterplay.knowledge.capec import Capec
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.model.net import DEFAULT, Net
from counterplay.nets.simulation.simulate import simulate


class PatternOutcome(msgspec.Struct, frozen=True):
    id: int
    name: str
    places: int
    transitions: int
    default_rates: int  # how many of the transitions still have one
    success: float  # the attacker's chance of its goal
    stderr: float  # of that chance
    blocked: float  # the defender's
    truncated: int
    firings: int
    seed: int  # with which `simulate` repeats this row


class Catalogue(msgspec.Struct, frozen=True):
    patterns: tuple[PatternOutcome, ...]  # in order of ID
    episodes: int  # for each
    seconds: float
    seed: int
    notes: tuple[str, ...]


@checked
def simulate_catalogue(
    capec: Capec | None = None,
    *,
    episodes: int = defaults.EPISODES_A_PATTERN,
    rates: StrPath | None = None,
    coverage: Coverage | None = None,
    steps: Steps = "any",
    detection: float = defaults.CAPEC_DETECTION,
    success: float = defaults.SUCCESS,
    give_up: float = defaults.GIVE_UP,
    block: float = defaults.BLOCK,
    out: StrPath | None = None,
    seed: int = defaults.SEED,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Catalogue:
    """Play each net of `net_from_capec`, and save them in the folder `out` if it is given.

    `scheduler` is the address of a Dask cluster to play them on.
    """
    require_seed(seed)
    assumed, capec = Assumptions(steps, detection, success, give_up, block), capec or read_capec()
    if not capec.with_flows:
        raise InputError(f"none of the patterns of {capec.title} has an execution flow.")
    started = time.perf_counter()
    nets, sheet_notes = build_nets(capec.with_flows, assumed, coverage, rates)
    outcomes: list[PatternOutcome] = []
    with connected(scheduler) as cluster:
        for outcome in run_each(
            partial(_play, episodes, seed), nets.items(), workers=workers, cluster=cluster
        ):
            outcomes.append(outcome)
            progress("Playing patterns", len(outcomes) / len(nets))
    seconds = time.perf_counter() - started
    if out is not None:
        write_atomically(
            {at.file(Path(out)): net_file(nets[at.id], Kind.CAPEC_NET) for at in capec.with_flows}
        )
    notes = [str(assumed), *sheet_notes]
    if flowless := len(capec.patterns) - len(nets):
        notes.append(f"Left out, with no execution flow: {flowless} of the {len(capec.patterns)} patterns.")
    if coverage is not None:
        covered = sum(
            any(item.rate_source == FROM_COVERAGE for item in net.transitions) for net in nets.values()
        )
        notes.append(
            f"The coverage sets rates in {covered} of the {len(nets)} nets, through links to ATT&CK."
        )
    return Catalogue(tuple(outcomes), episodes, seconds, seed, tuple(notes))


def _play(episodes: int, seed: int, pattern: tuple[int, Net], _stop: StopFlag) -> PatternOutcome:
    return simulate_pattern(*pattern, episodes=episodes, seed=seed)


def simulate_pattern(number: int, net: Net, *, episodes: int, seed: int) -> PatternOutcome:
    """The work for one pattern. Its seed follows from `seed` and its number, so it can run anywhere."""
    own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    played = simulate(net, episodes=episodes, seed=own_seed, workers=1)
    return PatternOutcome(
        id=number,
        name=net.name,
        places=len(net.places),
        transitions=len(net.transitions),
        default_rates=sum(item.rate_source == DEFAULT for item in net.transitions),
        success=played.players[ATTACKER].goal_probability,
        stderr=played.players[ATTACKER].goal_stderr,
        blocked=played.players[DEFENDER].goal_probability,
        truncated=played.truncated,
        firings=played.firings,
        seed=own_seed,
    )

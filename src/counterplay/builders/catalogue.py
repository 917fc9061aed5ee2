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
from counterplay.core.results import Result
from counterplay.formats.mitre.capec import read_capec
from counterplay.formats.nets.files import net_file
from counterplay.knowledge.capec import Capec
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.model.net import DEFAULT, Net
from counterplay.nets.simulation.simulate import simulate


class PatternOutcome(msgspec.Struct, frozen=True):
    """How the attack of one CAPEC pattern fared.

    Attributes:
        id: The pattern's number.
        name: Its ID and name.
        places: The number of places in its net.
        transitions: The number of transitions.
        default_rates: How many of them still have a default rate.
        success: The attacker's chance of reaching its goal.
        stderr: The standard error of `success`.
        blocked: The chance that the defender blocks the attack.
        truncated: How many episodes were cut at the step limit.
        firings: The number of firings in all episodes.
        seed: The seed with which `simulate` repeats this row.
    """

    id: int
    name: str
    places: int
    transitions: int
    default_rates: int
    success: float
    stderr: float
    blocked: float
    truncated: int
    firings: int
    seed: int


class Catalogue(Result, frozen=True):
    """What `simulate_catalogue` returns.

    Attributes:
        patterns: The outcome of each pattern, in order of ID.
        episodes: How many times each net was played.
        seconds: The time spent building and playing.
        seed: The seed that repeats this result.
        notes: What was assumed or passed over.
    """

    patterns: tuple[PatternOutcome, ...]
    episodes: int
    seconds: float
    seed: int
    notes: tuple[str, ...]

    _table = "patterns"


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
    """Build and simulate the net of every CAPEC pattern that has an execution flow.

    Args:
        capec: The catalogue, from `read_capec`. By default it is the downloaded one.
        episodes: How many times to play each net.
        rates: The path of a sheet of rates, by transition. It overrides `coverage` and the defaults.
        coverage: Your coverage. It sets the chance of an alert in the last phase of a pattern that links to
            ATT&CK.
        steps: With "any", one technique of any step passes its phase. With "all", each step is taken in turn.
        detection: The chance that an attempt raises an alert.
        success: The chance that an attempt works, if it is not blocked.
        give_up: The rate of giving up, against 1 for all attempts together.
        block: The chance that an alert ends the attack.
        out: A folder to save the nets in.
        seed: The same seed gives the same result.
        workers: The number of threads, by default one for each core. The result does not depend on it.
        scheduler: The address of a Dask cluster to play on. The result does not depend on it.
        progress: Called with a description of the work and the share that is done.

    Returns:
        For each pattern, the attack's chances of success and of being blocked.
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

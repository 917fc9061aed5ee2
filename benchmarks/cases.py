"""Each command with a small input and a large one, and the API calls that do the same."""

import json
import random
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import counterplay as cp
from benchmarks import nets
from benchmarks.invented import write_collection, write_rules
from benchmarks.large_networks import make_large
from benchmarks.measure import EXAMPLES, coverage_file
from benchmarks.networks import make_network

SEED = 7027
TECHNIQUES = 20


class Case(NamedTuple):
    name: str
    input: str
    arguments: str  # with {out} for a fresh path
    call: Callable[[str], object] | None  # takes that path
    is_first: bool = True  # of its command, and so also timed with no compiled kernels
    is_quick: bool = True

    @property
    def command(self):
        return f"{self.name} {self.arguments}"


def make_inputs(corpus):
    """In the working folder."""
    shutil.copytree(EXAMPLES, "e")
    shutil.copy(coverage_file(corpus), "layer")
    shutil.copy(corpus / "nets/capec163.json" if corpus else "e/phishing.toml", "published")
    shutil.copy(corpus / "attack/capec-3.9.json.gz" if corpus else "e/capec.json", "capec")
    write_rules(Path("rules"), 3000, SEED, corpus)
    write_collection(Path("directory"), 10**8, SEED, tangled=True)
    Path("large.json").write_text(json.dumps(make_large("random", 100_000, seed=SEED)))
    draw, network = random.Random(SEED), make_network("layered", 300, seed=SEED)
    techniques = draw.sample(sorted(cp.read_attack().prevalence), TECHNIQUES)
    for edge in network["edges"]:
        edge["technique"] = draw.choice(techniques)
    Path("techniques.json").write_text(json.dumps(network))
    cp.write_net(nets.ring(5000), "ring.toml")
    cp.write_net(nets.chain(), "chain.toml")
    for folder, coverage in (("old", "e/coverage.csv"), ("new", "layer")):
        cp.write_report(cp.run_recipe(cp.Recipe(coverage=(coverage,), network=("e/network.json",))), folder)
    games = cp.learn.decoy_games(cp.read_network("e/attack-graph.csv"), 2000)
    cp.learn.write_decoy_games(games, "games.npz")
    cp.learn.write_decoy_model(
        cp.learn.train_decoy_model(games, training=cp.learn.Training(epochs=1)), "model"
    )


def cases(corpus):
    seen = set()
    for case in [*_assess(), *_chains(), *_nets(corpus), *_decoys()]:
        yield case._replace(is_first=case.is_first and case.name not in seen)
        seen.add(case.name)


def _assess():
    def assess(label, coverage, network, **prices):
        recipe = cp.Recipe(coverage=(coverage,), network=(network,), **prices)
        options = "".join(f" --{name.replace('_', '-')} {value}" for name, value in prices.items())
        arguments = f"--coverage {coverage} --network {network} --out {{out}}{options}"
        return Case("assess", label, arguments, lambda out: cp.write_report(cp.run_recipe(recipe), out))

    yield Case("--help", "", "", None, is_first=False)
    yield Case("demo", "", "--out {out}", lambda out: cp.write_report(cp.run_demo(), out))
    yield assess("Examples", "e/coverage.csv", "e/network.json")
    yield assess("3,000 rules, 100,000 edges", "rules", "large.json")
    yield assess("SigmaHQ, 100 MB of BloodHound", "layer", "directory")
    yield assess(
        f"`--spend`, 300 nodes, {TECHNIQUES} techniques", "layer", "techniques.json", spend=10, decoy_cost=3
    )
    yield Case(
        "diff",
        "Examples, SigmaHQ",
        "old new",
        lambda _: cp.diff_assessments(*map(cp.read_assessment, ("old", "new"))),
        False,
    )
    yield Case(
        "report",
        "SigmaHQ",
        "new --out {out}",
        lambda out: cp.draw_report(cp.read_assessment("new"), out),
        False,
    )
    yield Case("attack info", "", "", lambda _: cp.read_attack().summary(), False)
    yield Case("coverage template", "", "--out {out}", cp.write_template, False)
    for label, file in (("Example", "e/coverage.csv"), ("3,000 rules", "rules")):
        yield Case("coverage show", label, file, lambda _, file=file: cp.read_coverage(file), False)


def _chains():
    def on(name, work, small, large, **options):
        for label, file, keywords in (("Example", "e/coverage.csv", small), ("SigmaHQ", "layer", large)):
            typed = "".join(f" --{key} {value}" for key, value in keywords.items())

            def call(_, file=file, keywords=keywords):
                return work(cp.read_coverage(file), **keywords)

            yield Case(
                name,
                f"{label}{typed and f', `{typed.strip()}`'}",
                f"--coverage {file}{typed}",
                call,
                **options,
            )

    def train(out):
        cp.learn.write_graph_model(cp.learn.train_generator(None, cp.learn.Conditioned(epochs=10)), out)

    yield from on("chains rank", cp.rank_chains, {}, {"novelty": 1}, is_first=False)
    yield from on("chains fix", cp.fix_first, {}, {"budget": 100})
    yield from on("chains generate", cp.generate_graphs, {}, {"count": 10_000})
    yield from on(
        "chains evaluate", cp.learn.evaluate_generator, {"count": 100}, {"count": 1000}, is_quick=False
    )
    yield Case(
        "chains order",
        "Example",
        "e/flows.json",
        lambda _: cp.learn.learn_order(cp.learn.read_flows("e/flows.json")),
        False,
    )
    yield Case("chains train", "10 epochs", "--epochs 10 --out {out}", train, is_quick=False)


def _nets(corpus):
    small, published, ring = (
        ("Example", "e/phishing.toml"),
        ("capec163", "published"),
        ("5,000 transitions", "ring.toml"),
    )

    def on(name, arguments, work, *files, **options):
        for label, file in files[: 2 if name == "place" else None]:  # `readers` times the third.
            call = lambda out, file=file: work(cp.read_net(file), out)  # noqa: E731
            yield Case(f"net {name}", label, f"{file} {arguments.replace('NET', file)}", call, **options)

    def from_chain(out):
        cp.write_net(cp.net_from_chain(cp.read_coverage("layer")), out)

    def from_capec(out):
        cp.write_net(cp.net_from_capec(pattern, capec=cp.read_capec("capec")), out)

    def explain(net, _):
        return cp.moves_of(net, "Defender", strategies=[cp.read_strategy("e/vigilant-defender.toml", net)])

    def optimize(net, out):
        cp.write_strategy(cp.optimize(net, "Attacker").strategy, out)

    pattern = 63 if corpus else 9001
    yield from on("simulate", "", lambda net, _: cp.simulate(net), small, ring)
    yield from on("solve", "", lambda net, _: cp.solve(net), small, ring)
    yield from on("check", "", lambda net, _: cp.check_net(net), small, ring)
    yield from on("sensitivity", "", lambda net, _: cp.sensitivity(net), small, published)
    yield from on("draw", "--out {out}", cp.draw_net, small, ring)
    yield from on("optimize", "--player Attacker --out {out}", optimize, small)
    yield from on("equilibrium", "", lambda net, _: cp.find_equilibrium(net), small)
    yield from on("explain", "--strategy e/vigilant-defender.toml", explain, small)
    yield from on(
        "convert",
        "--to pnml --out {out}",
        lambda net, out: cp.write_net(net, out, format="pnml"),
        small,
        ring,
        is_first=False,
    )
    yield from on(
        "compose",
        "NET --out {out}",
        lambda net, out: cp.write_net(cp.compose_nets([net, net]), out),
        small,
        ("A chain", "chain.toml"),
        is_first=False,
    )
    yield Case("net from-chain", "SigmaHQ", "--coverage layer --out {out}", from_chain, False)
    yield Case("net from-capec", "One pattern", f"{pattern} --capec capec --out {{out}}", from_capec, False)
    yield Case(
        "net from-capec",
        "`--all`",
        "--all --capec capec",
        lambda _: cp.simulate_catalogue(cp.read_capec("capec")),
    )


def _decoys():
    def dataset(games, out):
        cp.learn.write_decoy_games(cp.learn.decoy_games(cp.read_network(graph), games), out)

    def train(out):
        cp.learn.write_decoy_model(
            cp.learn.train_decoy_model(
                cp.learn.read_decoy_games("games.npz"), training=cp.learn.Training(epochs=1)
            ),
            out,
        )

    def predict(_):
        return cp.learn.predict_decoy(cp.learn.read_decoy_model("model"), cp.read_network(graph))

    graph = "e/attack-graph.csv"
    files = (
        ("Example", "e/network.json"),
        ("100,000 edges", "large.json"),
        ("100 MB of BloodHound", "directory"),
    )
    for name, work in (("place", cp.place_decoys), ("evaluate", cp.evaluate_decoys)):
        for label, file in files[: 2 if name == "place" else None]:  # `readers` times the third.
            yield Case(
                f"decoys {name}", label, file, lambda _, work=work, file=file: work(cp.read_network(file))
            )
    for games in (1000, 1_000_000):
        arguments = f"{graph} --games {games} --out {{out}}.npz"
        yield Case(
            "decoys dataset", f"{games:,} games", arguments, lambda out, games=games: dataset(games, out)
        )
    yield Case(
        "decoys train", "2,000 games, one epoch", "games.npz --epochs 1 --out {out}", train, is_quick=False
    )
    yield Case("decoys predict", "Example", f"{graph} --model model", predict, is_quick=False)


def reproductions(corpus):
    """Their API calls take as long as they do."""
    slow = {"call": None, "is_first": False, "is_quick": False}
    yield Case("reproduce decoys", "Quick", "--scale quick --out {out}", **slow)
    if corpus:
        yield Case("reproduce nets", "Quick", f"--quick --nets {corpus / 'nets'} --out {{out}}", **slow)
        bundle = corpus / "attack/enterprise-12.1.json.gz"
        yield Case("reproduce chains", "Quick", f"--quick --attack {bundle} --out {{out}}", **slow)

"""Attack graphs: generating them, scoring a generator, and the order of real incidents."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

import counterplay
from counterplay.cli import guards, loading, options
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.io.seals import Kind
from counterplay.core.text import counted, percent

if TYPE_CHECKING:
    from counterplay.graphs.results import Similarity

GRAPHS_PRINTED, MERGED_PRINTED = 10, 20

Count = Annotated[int, Option(metavar="N", help="How many graphs to draw.")]
Nodes = Annotated[int | None, Option(metavar="N", help="Nodes a graph, 2 to 20; by default the model's, 6.")]
Stealth = Annotated[
    float | None,
    Option(
        metavar="W",
        parser=options.chance,
        help="From 0, realism alone, to 1, low detection alone; default 0.7.",
    ),
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="A model from `chains train`, in place of the built-in one.")
]
Temperature = Annotated[
    float | None, Option(metavar="X", help="For a model of the preset paper; by default its knee.")
]


def generate(
    coverage: options.CoverageFile = None,
    count: Count = defaults.GRAPHS,
    nodes: Nodes = None,
    stealth: Stealth = None,
    seen: Annotated[
        list[str] | None, Option(metavar="ID", help="A technique that every graph must hold. Repeatable.")
    ] = None,
    merge: Annotated[bool, Option("--merge", help="Also merge the graphs into one dense graph.")] = False,
    flow: options.FlowOut = None,
    graphml: options.GraphmlOut = None,
    dot: options.DotOut = None,
    platform: options.Platforms = None,
    model: Model = None,
    temperature: Temperature = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    device: options.Device = "auto",
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Draw synthetic attack graphs that look real and slip past your coverage."""
    covered = loading.coverage(coverage, tests, logs, scale, attack)
    files = guards.exports(
        Kind.GRAPHS,
        [*loading.paths(coverage, tests, logs), attack, model],
        force,
        flow=flow,
        graphml=graphml,
        dot=dot,
    )
    with progress_shown() as progress:
        result = counterplay.generate_graphs(
            covered,
            count,
            nodes=nodes,
            stealth=stealth,
            seen=seen or (),
            platforms=platform or (),
            model=counterplay.learn.read_graph_model(model) if model else None,
            temperature=temperature,
            device=device,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    if files:
        counterplay.export(result, covered, **files)
    from counterplay.knowledge.platforms import on_main_platforms

    merged = counterplay.merge_graphs(result.graphs) if merge else None

    detection = on_main_platforms(covered, platform or ()).detection

    def cells(technique: str, tactic: str) -> list[str]:
        mark = " (seen)" * (technique in result.seen)
        return [technique, tactic, percent(detection[technique]), result.names[technique] + mark]

    def for_people() -> None:
        for number, graph in enumerate(result.graphs[:GRAPHS_PRINTED], 1):
            known = f"; {graph.documented_for} uses all of it" if graph.documented_for else ""
            line(f"Synthetic graph {number}, detected {percent(graph.detection)}{known}:")
            after = [
                [str(tail + 1) for tail, head in graph.edges if head == at] for at in range(len(graph.nodes))
            ]
            table(
                [">Step", "After", "Technique", "Tactic", ">Detection", "Name"],
                (
                    [at + 1, ",".join(after[at]), *cells(node.technique, node.tactic)]
                    for at, node in enumerate(graph.nodes)
                ),
            )
            line()
        if merged:
            sizes = f"{counted(len(merged.nodes), 'node')} and {counted(len(merged.edges), 'edge')}"
            line(f"Merged, they have {sizes}. The commonest nodes:")
            shared = list(zip(merged.nodes, merged.node_shares, strict=True))[:MERGED_PRINTED]
            table(
                [">In graphs", "Technique", "Tactic", ">Detection", "Name"],
                ([percent(share), *cells(node.technique, node.tactic)] for node, share in shared),
            )
            line()
        rest = "; --json prints them all" * (count > GRAPHS_PRINTED)
        line(f"{counted(count, 'graph')}, {percent(result.diversity)} distinct{rest}.")
        mean = result.detection if count > 1 else result.detection.mean
        line(f"Detection: {mean:.1%}. No such graph goes below {result.floor:.1%}.")

    document = msgspec.structs.asdict(result) | ({"merged": merged} if merged else {})
    show(document, (*covered.notes, *result.notes), as_json, for_people)


def evaluate(
    coverage: options.CoverageFile = None,
    count: Count = defaults.EVALUATED_GRAPHS,
    nodes: Nodes = None,
    stealth: Stealth = None,
    model: Model = None,
    temperature: Temperature = None,
    later: Annotated[
        Path | None,
        Option(metavar="FILE", help="A later release's bundle: test on the software that it added."),
    ] = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    device: options.Device = "auto",
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Score a generator against the floor of detection, and against held-out software."""
    covered = loading.coverage(coverage, tests, logs, scale, attack)
    with progress_shown() as progress:
        result = counterplay.learn.evaluate_generator(
            covered,
            count,
            nodes=nodes,
            stealth=stealth,
            model=counterplay.learn.read_graph_model(model) if model else None,
            temperature=temperature,
            later=counterplay.read_attack(later) if later else None,
            device=device,
            seed=seed,
            workers=workers,
            progress=progress,
        )

    def for_people() -> None:
        line(f"Detection: {result.detection:.3f}. The floor for {result.nodes} nodes is {result.floor:.3f}.")
        line(
            f"Diversity: {result.diversity:.3f} among {min(count, defaults.PAIRED_GRAPHS)}, "
            f"and {result.diversity_of_all:.3f} among all."
        )
        line(
            f"Within one known source: {result.within_one_source:.1%}, "
            f"against {result.held_out_within_one_source:.1%} of held-out graphs."
        )
        if result.memorised:
            line(f"Equal to a training graph: {result.memorised:.1%}.")
        if result.discriminator:
            line(f"Discriminator reward: {result.discriminator:.3f}.")
        line(f"\nAgainst {counted(result.held_out_sources, 'held-out source')}:")
        columns = zip(
            SIMILARITY_HEADERS, *map(similarity_cells, (result.generated, result.real)), strict=True
        )
        table(["Measure", ">Generated", ">Training graphs"], columns)

    show(result, (*covered.notes, *result.notes), as_json, for_people)


SIMILARITY_HEADERS = ("Jaccard", "Edit distance", "Frobenius", "Spectral", "Techniques", "Shapes", "AUC")


def similarity_cells(at: Similarity) -> list[str]:
    def gap(size: float) -> str:
        return f" (gap {size:.2f})" if size else ""

    return [
        f"{at.jaccard:.3f}",
        f"{at.edit_distance:.2f}{gap(at.edit_distance_gap)}",
        f"{at.frobenius:.2f}{gap(at.frobenius_gap)}",
        f"{at.spectral_distance:.2f}",
        f"{at.technique_distance:.2f}",
        f"{at.shape_distance:.2f}",
        f"{at.auc:.2f}" if at.auc else "too few",
    ]


def order(
    flows: Annotated[list[Path], Argument(metavar="FLOWS...", help="Attack Flow files, or folders of them.")],
    attack: options.AttackFile = None,
    as_json: options.Json = False,
) -> None:
    """Learn the order of tactics from real incidents, and score it beside the paper's rule."""
    release = counterplay.read_attack(attack)
    result = counterplay.learn.learn_order(counterplay.learn.read_flows(flows, release), release)
    show(result, result.notes, as_json, lambda: print_order(result))


def print_order(result: counterplay.learn.LearnedOrder) -> None:
    line(
        f"{counted(result.steps, 'step')} in {counted(result.incidents, 'incident')}: "
        f"{percent(result.forward)} go to a later tactic and {percent(result.backward)} to an earlier one.\n"
        "Leaving one incident out at a time:"
    )
    table(
        ["Order", ">Bits a step", ">Above learned", ">Real steps allowed", ">Pairs of tactics allowed"],
        (
            [
                at.name,
                f"{at.bits:.2f}",
                f"{at.bits_above_learned:.2f}",
                f"{at.allowed:.0%}",
                f"{at.pairs_allowed:.0%}",
            ]
            for at in result.scores
        ),
    )

"""Reading what defenders bring, at one size and at ten times that."""

import json
import random
import shutil
import statistics
import sys
import time
import tomllib
import zipfile

import networkx as nx
import openpyxl
import yaml
from sigma.collection import SigmaCollection
from sigma.rule import SigmaRule

import counterplay as cp
from benchmarks.invented import write_collection, write_rules
from benchmarks.large_networks import make_large
from benchmarks.measure import COUNTERPLAY, heading, process, row, spread, timed
from benchmarks.networks import make_network

SEED = 41
READ = "import sys, counterplay as cp; cp.read_network(sys.argv[1])"

PEERS = {
    "igraph, `Read_Ncol`": "import sys, igraph; igraph.Graph.Read_Ncol(sys.argv[1] + '/edges.ncol')",
    "Polars, `read_csv`": "import sys, polars; polars.read_csv(sys.argv[1] + '/network/edges.csv')",
}


def run(corpus, scratch):
    _sigma(corpus, scratch)
    _others(scratch)
    _bloodhound(scratch)


def run_edges(corpus, scratch):
    """Polars only splits the text, and igraph also numbers the nodes. We check every name and cell too."""
    document, folder = make_large("directory", 10**6, seed=SEED), scratch / "network"
    folder.mkdir()
    rows = "".join(f"h{edge['source']},h{edge['target']}\n" for edge in document["edges"])
    nodes = "".join(f"h{node['id']},{node['role']},{node.get('value', '')}\n" for node in document["nodes"])
    (folder / "edges.csv").write_text("source,target\n" + rows)
    (folder / "nodes.csv").write_text("id,role,value\n" + nodes)
    (scratch / "edges.ncol").write_text(rows.replace(",", " "))
    heading(f"{len(document['edges']):,} edges from CSV, whole process", "Reader", "Seconds", "Peak MB")
    row("`read_network`", *process([sys.executable, "-c", READ, folder], runs=3))
    for label, code in PEERS.items():
        row(label, *process([sys.executable, "-c", code, scratch], runs=3))


def run_rules(corpus, scratch):
    """The real sets, unpacked, in CPU time. The readers take turns, so a busy machine slows them alike."""
    if corpus is None:
        print("The suite `rules` needs COUNTERPLAY_CORPUS.")
        return
    for name in ("sigma", "elastic", "splunk", "panther"):
        zipfile.ZipFile(corpus / f"coverage/rules/{name}.zip").extractall(scratch / name)
    _write_exports(scratch)

    def peer(folder):
        return [SigmaRule.from_yaml(path.read_text(), collect_errors=True) for path in folder.rglob("*.yml")]

    cases = {
        "pySigma, `from_yaml`": (peer, "sigma"),
        **{name.title(): (cp.read_coverage, name) for name in ("sigma", "elastic", "splunk", "panther")},
        "Kibana, from Elastic's rules": (cp.read_coverage, "kibana"),
        "Sentinel's YAML, invented": (cp.read_coverage, "sentinel"),
        "Sentinel's ARM, invented": (cp.read_coverage, "arm"),
    }
    seconds = {label: [] for label in cases}
    for _ in range(6):  # The first turn pays for imports, and is not counted.
        for label, (read, name) in cases.items():
            started = time.process_time()
            read(scratch / name)
            seconds[label].append(time.process_time() - started)
    heading("Real rules, by `read_coverage`", "Reader", "Files", "MB", "CPU seconds", "MB a second")
    for label, (_, name) in cases.items():
        sizes = [path.stat().st_size / 1e6 for path in (scratch / name).rglob("*") if path.is_file()]
        times = seconds[label][1:]
        speed = sum(sizes) / statistics.median(times)
        row(label, f"{len(sizes):,}", f"{sum(sizes):.1f}", spread(times), f"{speed:.1f}")


def _write_exports(scratch):
    """The corpus has no large export and no Sentinel rules, so Elastic's rules lend them their text."""
    rules = [tomllib.loads(path.read_text())["rule"] for path in sorted(scratch.glob("elastic/**/*.toml"))]
    for name in ("kibana", "sentinel", "arm"):
        (scratch / name).mkdir()
    (scratch / "kibana/rules.ndjson").write_text("".join(f"{json.dumps(rule)}\n" for rule in rules))
    resources = []
    for rule in rules:
        ids = [one["id"] for threat in rule.get("threat", ()) for one in threat.get("technique", ())]
        query = f"SecurityEvent\n| where {rule.get('query')}"
        shared = {"description": rule["description"], "queryFrequency": "1h", "query": query}
        source = {"id": rule["rule_id"], "name": rule["name"], "relevantTechniques": ids} | shared
        (scratch / f"sentinel/{rule['rule_id']}.yaml").write_text(yaml.dump(source, Dumper=yaml.CDumper))
        properties = {"displayName": rule["name"], "enabled": True, "techniques": ids} | shared
        kind = "Microsoft.SecurityInsights/alertRules"
        resources.append({"type": kind, "name": rule["rule_id"], "properties": properties})
    (scratch / "arm/rules.json").write_text(json.dumps({"resources": resources}, indent=4))


def _seconds(work, *arguments, runs=3):
    return [timed(lambda: work(*arguments))[0] for _ in range(runs)]


def _sigma(corpus, scratch):
    def rule_by_rule(folder):
        return [SigmaRule.from_yaml(path.read_text(), collect_errors=True) for path in folder.iterdir()]

    def as_ruleset(folder):
        return SigmaCollection.load_ruleset([folder], collect_errors=True)

    peers = "pySigma, `from_yaml`", "pySigma, `load_ruleset`"
    heading("Sigma rules, seconds", "Rules", "`read_coverage`", *peers, "`coverage show`", "Peak MB")
    for count in (300, 3000, 30_000):
        folder = write_rules(scratch / f"rules{count}", count, SEED, corpus)
        theirs = [
            spread(_seconds(peer, folder, runs=1)) if count < 10**4 else ""
            for peer in (rule_by_rule, as_ruleset)
        ]
        whole = process([COUNTERPLAY, "coverage", "show", folder], runs=1, warm=False)
        row(f"{count:,}", spread(_seconds(cp.read_coverage, folder)), *theirs, *whole)


def _bloodhound(scratch):
    heading(
        "BloodHound, whole process", "Collection", "Read: seconds", "MB", "`decoys place`", "MB", "Gap / loss"
    )
    for size, form in (
        (10**7, ""),
        (10**8, ""),
        (10**9, ""),
        (10**9, "zipped"),
        (10**8, "tangled"),
        (10**9, "tangled"),
    ):
        folder = scratch / f"directory{size}{form.replace('zipped', '')}"
        if form == "zipped":
            path = shutil.make_archive(folder, "zip", folder)
        else:
            path = write_collection(folder, size, SEED, tangled=form == "tangled")
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        read = process([sys.executable, "-c", READ, path], runs=1, warm=size < 10**8)
        placed = process(
            [COUNTERPLAY, "decoys", "place", path, "--json"], runs=1, warm=False, printed=scratch / "plan"
        )
        plan = json.loads((scratch / "plan").read_text())
        row(
            f"{megabytes:,.0f} MB {form}",
            *read,
            *placed,
            f"{plan['gap'] / plan['value']:.2%}",
        )


def _others(scratch):
    draw, techniques = random.Random(SEED), list(cp.read_attack().techniques)

    def book(path, size):
        saved = openpyxl.Workbook()
        for cells in (["technique", "detection"], *([draw.choice(techniques), 0.5] for _ in range(size))):
            saved.active.append(cells)
        saved.save(path)

    def dettect(path, size):
        logbook = [{"applicable_to": ["all"], "score_logbook": [{"date": "2026-01-01", "score": 2}]}]
        rows = [
            {"technique_id": draw.choice(techniques), "detection": json.loads(json.dumps(logbook))}
            for _ in range(size)
        ]
        path.write_text(
            yaml.dump({"file_type": "technique-administration", "techniques": rows}, Dumper=yaml.CDumper)
        )

    def graph(size):
        document = make_network("random", size // 4, seed=SEED, imperfect=False)
        return nx.node_link_graph(document, multigraph=False, edges="edges")

    def mulval(path, size):
        path.mkdir()
        facts = [
            f'{at},"{"RULE 1 (step)" if at % 2 == 0 else f"execCode(h{at})"}","{"OR" if at % 2 else "AND"}"'
            for at in range(1, 2 * size + 1)
        ]
        (path / "VERTICES.CSV").write_text(
            "\n".join([f'{2 * size + 1},"attackerLocated(internet)","LEAF"', *facts])
        )
        (path / "ARCS.CSV").write_text("".join(f"{at},{at + 1},-1\n" for at in range(1, 2 * size + 1)))

    heading("Other readers, seconds", "Input", "Size", "Ours", "Ten times that", "NetworkX, on the larger")
    for label, size, write, read, peer in (
        ("XLSX, rows", 3000, book, cp.read_coverage, None),
        ("DeTT&CT, entries", 700, dettect, cp.read_coverage, None),
        ("MulVAL, rules", 5000, mulval, cp.read_network, None),
        (
            "GML, edges",
            10_000,
            lambda path, size: nx.write_gml(graph(size), path),
            cp.read_network,
            nx.read_gml,
        ),
        (
            "GraphML, edges",
            10_000,
            lambda path, size: nx.write_graphml(graph(size), path),
            cp.read_network,
            nx.read_graphml,
        ),
    ):
        paths = [scratch / f"{label[:3]}{times}" for times in (1, 10)]
        for path, times in zip(paths, (1, 10), strict=True):
            write(path, size * times)
        theirs = spread(_seconds(peer, paths[1], runs=1)) if peer else ""
        row(label, f"{size:,}", *(spread(_seconds(read, path)) for path in paths), theirs)

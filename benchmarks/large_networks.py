"""Seeded networks of 10,000 edges and more, as node-link JSON."""

import numpy as np

SHAPES = ("random", "directory", "deep cut", "two deep cuts")
ENTRIES = 50
TARGET_VALUES = (100, 80, 50)


def make_large(shape, edges, *, seed, imperfect=False):
    """With cycles, 50 weighted entries and 3 targets. `imperfect` adds detection and efficacy."""
    draw = np.random.default_rng(seed)
    if shape == "directory":
        links, entries, targets = _directory(draw, edges)
    else:
        links, entries, targets = _zones(draw, edges, {"random": [], "deep cut": [40]}.get(shape, [70, 45]))
    links = np.unique(links[links[:, 0] != links[:, 1]], axis=0)
    nodes = [{"id": int(node), "role": "entry", "weight": int(draw.integers(1, 6))} for node in entries]
    nodes += [
        {"id": int(node), "role": "target", "value": value}
        for node, value in zip(targets, TARGET_VALUES, strict=True)
    ]
    rows = [{"source": source, "target": target} for source, target in draw.permutation(links).tolist()]
    if imperfect:
        detections, efficacies = (
            draw.choice([0, 0, 0.1, 0.3], len(rows)),
            draw.choice([0.7, 0.9, 1], len(rows)),
        )
        for row, detection, efficacy in zip(rows, detections.tolist(), efficacies.tolist(), strict=True):
            row.update(detection=detection, efficacy=efficacy)
    return {"directed": True, "nodes": nodes, "edges": rows}


def _between(draw, tails, heads, count):
    return np.column_stack([draw.choice(tails, count), draw.choice(heads, count)])


def _zones(draw, edges, bridges):
    """Random zones of 20 edges a node, in a row. Few edges lead on, and those are the best cuts."""
    zones = np.array_split(np.arange(edges // 20), 2 * len(bridges) + 1 if bridges else 1)
    links = [_between(draw, zone, zone, edges // len(zones)) for zone in zones]
    for at in range(len(zones) - 1):
        onward = bridges[at // 2] if at % 2 == 0 else len(zones[at])
        links += [
            _between(draw, zones[at], zones[at + 1], onward),
            _between(draw, zones[at + 1], zones[at], 50),
        ]
    entries = draw.choice(zones[0][: len(zones[0]) // 2], ENTRIES, replace=False)
    return np.vstack(links), entries, draw.choice(zones[-1][len(zones[-1]) // 2 :], 3, replace=False)


def _directory(draw, edges):
    """Users are in nested groups, groups run computers, and computers hold sessions. Popularity is skewed."""
    sizes = np.cumsum([edges // 8, edges // 80, edges // 16, 3])
    users, groups, computers, targets = np.split(np.arange(sizes[-1]), sizes[:-1])
    admins = users[: max(len(users) // 200, 25)]

    def popular(nodes):
        return nodes[(len(nodes) * draw.random(20 * len(nodes)) ** 2.5).astype(int)]

    links = [
        _between(draw, users, popular(groups), edges // 2),
        _between(draw, groups, popular(groups), edges // 50),
        _between(draw, groups, computers, edges // 4),
        _between(draw, popular(users), computers, edges // 20),
        _between(draw, computers, users, edges * 9 // 50),
        _between(draw, admins, targets, 3 * len(admins)),
        _between(draw, groups[-10:], targets, 6),
    ]
    return np.vstack(links), draw.choice(users[len(admins) :], ENTRIES, replace=False), targets


def make_acyclic(shape, edges, *, seed, entries=ENTRIES, even=False):
    """For path reward: "layered" has 30 layers, and in "random" any node may lead to any later one."""
    draw = np.random.default_rng(seed)
    count = edges // 3
    if shape == "layered":
        width = count // 30
        tails = np.repeat(np.arange(count), 3)
        links = np.column_stack([tails, (tails // width + 1) * width + draw.integers(width, size=len(tails))])
        count, first, last = links.max() + 1, width, width
    else:
        count = edges // 10
        links, first, last = np.sort(draw.integers(count, size=(edges, 2))), count // 10, count // 10
    links = np.unique(links[links[:, 0] != links[:, 1]], axis=0)
    values = draw.uniform(1, 10, count) if not even else np.full(count, 5.0)
    nodes = [{"id": node, "value": value} for node, value in enumerate(values.tolist())]
    for node in draw.choice(first, min(entries, first), replace=False):
        nodes[node]["role"] = "entry"
    for node in count - 1 - draw.choice(last, last // 2, replace=False):
        nodes[node]["role"] = "target"
    rows = [{"source": source, "target": target} for source, target in links.tolist()]
    return {"directed": True, "nodes": nodes, "edges": rows}

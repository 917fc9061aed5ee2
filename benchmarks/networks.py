"""Seeded networks of several shapes, as node-link JSON."""

import random

import networkx as nx

SHAPES = ("random", "layered", "grid", "hubs")


def make_network(shape, nodes, *, seed, imperfect=False):
    """Five weighted entries and three valued targets. `imperfect` adds detection and efficacy."""
    draw = random.Random(seed)
    if shape == "random":
        graph = nx.gnm_random_graph(nodes, 4 * nodes, seed=seed, directed=True)
    elif shape == "hubs":
        graph = nx.barabasi_albert_graph(nodes, 3, seed=seed)
    elif shape == "grid":
        graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(nodes // 15, 15))
    else:
        graph, width = nx.DiGraph(), nodes // 10
        graph.add_nodes_from(range(nodes))
        for node in range(nodes - width):
            layer = node // width
            graph.add_edges_from((node, (layer + 1) * width + draw.randrange(width)) for _ in range(3))
            graph.add_edge(node, layer * width + draw.randrange(width))
    tenth = len(graph) // 10
    for entry in draw.sample(range(tenth), 5):
        graph.nodes[entry].update(role="entry", weight=draw.randint(1, 5))
    for target in draw.sample(range(len(graph) - tenth, len(graph)), 3):
        graph.nodes[target].update(role="target", value=draw.choice([20, 50, 80, 100]))
    if imperfect:
        for *_, edge in graph.edges(data=True):
            edge.update(detection=draw.choice([0, 0, 0.1, 0.3]), efficacy=draw.choice([0.7, 0.9, 1]))
    return nx.node_link_data(graph, edges="edges")

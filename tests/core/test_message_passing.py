"""Our layers against values that scripts/build_layer_reference.py recorded from PyTorch Geometric."""

import numpy as np
import pytest

from counterplay.core.training.message_passing import Links, softmax_within
from counterplay.decoys.learn.placer import Gatv2, Gcn
from counterplay.graphs.growth import legal_moves
from counterplay.graphs.learn.discriminator import Discriminator
from counterplay.graphs.learn.networks import QNetwork
from counterplay.graphs.space import Graphs
from tests.support.layers import (
    GAMES,
    NODES,
    RECEIVERS,
    REFERENCE,
    SENDERS,
    SPACE,
    WIDTH,
    normal,
    shaken,
    with_gradient,
)

with np.load(REFERENCE) as file:
    THEIRS = dict(file)
GRAPHS = Graphs(THEIRS["nodes"], THEIRS["steps"])


@pytest.mark.parametrize(("name", "kind"), [("gcn", Gcn), ("gatv2", Gatv2)])
def test_a_convolution_and_its_gradient(name, kind):
    layer = shaken(kind(WIDTH))
    ours = with_gradient(lambda nodes: layer(nodes, Links(SENDERS, RECEIVERS)), normal(NODES, GAMES, WIDTH))
    np.testing.assert_allclose(ours, THEIRS[name], atol=1e-5)


def test_a_softmax_of_logits_far_below_zero_and_its_gradient():
    logits = 30 * normal(len(RECEIVERS), GAMES) - 200
    ours = with_gradient(lambda given: softmax_within(given, RECEIVERS, NODES), logits)
    np.testing.assert_allclose(ours, THEIRS["softmax"], atol=1e-6)


def test_q_is_graphsage():
    states = GRAPHS.undone()[0]
    ours = shaken(QNetwork(SPACE)).fixed().values(states, legal_moves(SPACE.arrays, states))
    np.testing.assert_allclose(ours, THEIRS["q"], rtol=1e-3, atol=1e-3)


def test_the_discriminator_is_a_gcn():
    np.testing.assert_allclose(
        shaken(Discriminator(SPACE, "gcn")).chances(GRAPHS), THEIRS["verdicts"], atol=1e-5
    )

import numpy as np

from counterplay.core.chunks import run_chunks


def test_chunks_take_the_children_of_their_seed_in_order():
    drawn = run_chunks(
        lambda size, draw, _stop: (size, draw.random()), total=10, chunk_size=4, seed=7, workers=2
    )
    children = map(np.random.default_rng, np.random.SeedSequence(7).spawn(3))
    assert list(drawn) == [(size, child.random()) for size, child in zip((4, 4, 2), children, strict=True)]

import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from benchmarks.invented import write_collection
from counterplay.decoys.interception import entry_aggregation, place
from tests.support.decoys import brute_force_value, loss_of_plan, random_network


@settings(max_examples=200)
@given(st.randoms(use_true_random=True), st.integers(0, 3), st.booleans(), st.sampled_from([1, 2, 1000]))
def test_classes_of_entries_keep_honest_bounds_and_close_them(draw, decoys, imperfect, most_classes):
    game = random_network(draw, imperfect=imperfect)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(place, "needs_aggregation", lambda graph: True)
        patch.setattr(entry_aggregation, "MOST_CLASSES", most_classes)
        plan, fixed = (cp.place_decoys(game, decoys, fixed=fixed) for fixed in (False, True))
    for found, best in (
        (plan, brute_force_value(game, decoys)),
        (fixed, cp.place_decoys(game, decoys, fixed=True).value),
    ):
        assert found.value - found.gap - 1e-5 <= best <= found.value + 1e-5
        assert found.value == pytest.approx(loss_of_plan(game, found), abs=1e-9)
        assert most_classes < 1000 or found.gap <= 0.0101 * found.value + 1e-5


def test_a_directory_in_which_every_user_has_a_route_is_solved(tmp_path):
    network = cp.read_network(write_collection(tmp_path / "directory", 3 * 10**7, 0, tangled=True))
    assert place.Interception(network).needs_aggregation
    plan = cp.place_decoys(network, 2)
    assert plan.value < plan.undefended == pytest.approx(1)
    assert plan.gap <= 0.01 * plan.value
    assert len(plan.attacks) <= 1000

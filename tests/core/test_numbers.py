import pytest
from scipy.stats import binomtest, sem

from counterplay.core.estimates import mean_and_stderr, wilson_interval
from counterplay.core.text import percent


@pytest.mark.parametrize("hits", [0, 1, 37, 100])
def test_wilson_interval_agrees_with_scipy(hits):
    assert wilson_interval(hits, 100) == pytest.approx(
        tuple(binomtest(hits, 100).proportion_ci(method="wilson"))
    )


def test_standard_error_agrees_with_scipy():
    assert mean_and_stderr(1 + 4 + 10, 1 + 16 + 100, 3) == pytest.approx((5, sem([1, 4, 10])))


def test_percentages_never_round_to_none_or_all():
    assert [percent(chance) for chance in (0, 6.26e-5, 0.0996, 0.999, 1)] == [
        "0%",
        "0.0063%",
        "10%",
        ">99%",
        "100%",
    ]

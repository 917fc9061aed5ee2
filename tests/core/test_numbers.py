import pytest
from scipy.stats import binomtest, sem

from counterplay.core.estimates import mean_and_stderr, wilson_interval
from counterplay.core.text import estimate, percent, rough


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


def test_a_modelled_share_is_a_whole_percentage_or_one_digit():
    chances = 0, 0.00097, 0.0249, 0.094, 0.098, 0.252, 0.999
    assert [rough(chance) for chance in chances] == ["0%", "0.1%", "2%", "9%", "10%", "25%", ">99%"]


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0.0031, 0.64, "5% (0.3% to 64%)"),
        (0.044, 0.048, "5% (4% to 5%)"),
        (0.046, 0.048, "5%"),
        (None, None, "5%"),
    ],
)
def test_a_share_rounds_alike_whatever_its_interval(low, high, shown):
    assert estimate(0.047, low, high) == shown

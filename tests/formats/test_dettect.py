import pytest

import counterplay as cp

GOOD = "{applicable_to: [laptops], score: 5}"


@pytest.fixture
def read(write):
    def coverage(*items):
        rows = "".join(f"- {{technique_id: {id_}, detection: [{detection}]}}\n" for id_, detection in items)
        return cp.read_coverage(write(f"file_type: technique-administration\ntechniques:\n{rows}"))

    return coverage


@pytest.mark.parametrize(
    ("other", "chance"),
    [
        ("{applicable_to: [servers], score: null}", 0),
        ("{applicable_to: [servers], score_logbook: []}", 0),
        ("{score_logbook: [{date: 2024-01-01, score: 5}, {date: 2025-01-01, score: null}]}", 0),
        ("{score_logbook: [{date: null, score: null}, {date: 2025-01-01, score: 4}]}", 0.8),
        ("{applicable_to: [laptops], score: 1}", 0.15),
    ],
)
def test_a_blind_or_weaker_detection_does_not_vanish(read, other, chance):
    assert read(("T1105", f"{GOOD}, {other}")).detection["T1105"] == chance
    assert read(("T1105", other), ("T1105", GOOD)).detection["T1105"] == chance


def test_a_sub_technique_with_no_score_does_not_take_its_parents(read):
    detection = read(("T1059", GOOD), ("T1059.001", "")).detection
    assert (detection["T1059.001"], detection["T1059.003"]) == (0, 0.9)


@pytest.mark.parametrize("entry", ["date: 2025-01-01, score: none", "date: n/a, score: 1"])
def test_an_unknown_word_does_not_bring_back_an_older_score(read, entry):
    with pytest.raises(cp.InputError, match=r"the (score|date) is"):
        read(("T1105", f"{{score_logbook: [{{{entry}}}, {{date: 2024-01-01, score: 5}}]}}"))


def test_an_item_with_no_id_is_named_by_its_position(read):
    summary = read(("T1105", GOOD), ("hunter2", GOOD)).summary()
    assert "hunter2" not in str(summary)
    assert "Items with no technique ID, not used: techniques[1]." in summary.notes

from pathlib import Path

import pytest

import counterplay as cp
from tests.support.directories import zipped
from tests.support.scales import with_rules

CASES = Path(__file__).parents[1] / "cases/rules"


def rule(name, tag, more=""):
    return f"title: {name}\nname: {name}\ntags: [attack.{tag}]\ndetection: {{a: 1}}\nlogsource:\n{more}\n"


def correlation(name, block, more=""):
    return f"title: {name}\nname: {name}\ncorrelation: {{type: temporal, {block}}}\n{more}\n"


def counted(path):
    """The number of rules, and the techniques, each of which has one."""
    coverage = cp.read_coverage(path)
    assert all(coverage.detection[id_] == pytest.approx(with_rules(1)) for id_ in coverage.listed)
    return int(coverage.notes[1].split()[0]), " ".join(sorted(coverage.listed))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("chained", (1, "T1078 T1110")),
        ("generate-top", (3, "T1053.005 T1059.001 T1486")),
        ("info-part", (2, "T1105 T1110")),
        ("extended", (1, "T1110")),
        ("missing-part", (1, "T1105")),
        ("tags", (1, "T1562.002")),
    ],
)
def test_cases(name, expected):
    assert counted(CASES / f"sigma-{name}.yml") == expected


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ([correlation("c", "rules: [a, b], generate: yes")], (3, "T1078 T1105 T1110")),
        ([correlation("c", "rules: [a, b], generate: false", "generate: true")], (2, "T1078 T1105 T1110")),
        ([correlation("c", "rules: [a, b], condition: not (b or not a)")], (2, "T1105 T1110")),
        ([correlation("c", "rules: [a, b, absent]")], (1, "T1105")),
        ([correlation("c", "rules: [a, b]", "level: informational")], (1, "T1105")),
        ([correlation("c", "rules: [a, b]", "status: deprecated")], (3, "T1078 T1105 T1110")),
        ([correlation("c", "rules: [a, b, d]"), rule("d", "t1047", "status: deprecated")], (1, "T1105")),
        ([correlation("c", "rules: [a, d]"), correlation("d", "rules: [b, c]")], (1, "T1105")),
        ([correlation("c", "rules: [a, b, d]"), correlation("d", "rules: [absent]")], (1, "T1105")),
        (
            [correlation("c", "rules: [d]"), correlation("d", "rules: [a, b]", "level: informational")],
            (2, "T1078 T1105 T1110"),
        ),
        (["action: correlation\nname: c\ntype: temporal\nrules: [a, b]\n"], (2, "T1078 T1105 T1110")),
    ],
)
def test_correlations_in_any_order_and_across_files(write, more, expected):
    rules = [rule("a", "t1110"), rule("b", "t1078"), rule("x", "t1105"), *more]
    assert counted(write("---\n".join(rules))) == expected
    assert counted(write(zipped({f"{at}.yml": text for at, text in enumerate(rules[::-1])}))) == expected


@pytest.mark.parametrize("off", ["status: Disabled", "status: draft", "enabled: false", "level: info"])
def test_a_rule_that_is_off_does_not_count(write, off):
    assert counted(write(f"{rule('a', 't1110', off)}---\n{rule('x', 't1105')}")) == (1, "T1105")


@pytest.mark.parametrize("line", ["status: none", "level: '#N/A'", "enabled: maybe", "generate: perhaps"])
def test_an_unknown_word_is_refused(write, line):
    with pytest.raises(cp.InputError, match=f"a.yml: {line.partition(':')[0]} is"):
        cp.read_coverage(write(zipped({"a.yml": rule("a", "t1110", line), "x.yml": rule("x", "t1105")})))


def test_a_broken_file_is_named_and_never_quoted(write, tmp_path):
    path = write(zipped({"a.yml": "hunter2: 1\nhunter2: 2\n", "x.yml": rule("x", "t1105")}))
    notes = " ".join(cp.read_coverage(path).notes)
    assert "a.yml (line 1)" in notes
    assert "hunter2" not in notes
    assert str(tmp_path) not in notes

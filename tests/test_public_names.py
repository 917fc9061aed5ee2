"""What every public name promises: a docstring with its arguments, and results that show themselves."""

import inspect
import re
import subprocess
import sys
from annotationlib import Format
from pathlib import Path

import msgspec
import pytest
import typer

import counterplay as cp
from counterplay.assess import run
from counterplay.cli import app
from counterplay.core.options import KEYWORD, with_options

SOURCE = Path(cp.__file__).parent
PUBLIC = {name: getattr(at, name) for at in (cp, cp.learn) for name in at.__all__ if name != "learn"}
LIBRARY = [file for file in SOURCE.rglob("*.py") if "cli" not in file.relative_to(SOURCE).parts]


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_that_gives_its_arguments(name):
    item = PUBLIC[name]
    assert item.__doc__
    if inspect.isfunction(item):
        arguments = inspect.signature(item, annotation_format=Format.STRING).parameters
        assert set(arguments) <= set(re.findall(r"\w+", item.__doc__))


def test_results_are_brief_in_a_terminal_and_tables_in_a_notebook(demo, examples):
    net, network = cp.read_net(examples / "phishing.toml"), cp.read_network(examples / "network.json")
    coverage = cp.read_coverage(examples / "coverage.csv")
    shown = (
        *(demo, demo.chains, demo.fixes, demo.spending, demo.decoys.plan, cp.diff_assessments(demo, demo)),
        *(coverage, coverage.attack, coverage.summary(), cp.generate_graphs(coverage)),
        *(net, cp.solve(net), cp.simulate(net, episodes=100), cp.check_net(net), cp.sensitivity(net)),
        *(network, cp.evaluate_decoys(network)),
    )
    for result in shown:
        assert len(repr(result)) < 600 and "<td>" in result._repr_html_(), type(result)


def test_a_users_text_stays_text_in_a_notebook():
    name = "<script>alert(1)</script>"
    nodes = cp.Node("vpn", is_entry=True), cp.Node(name, is_target=True)
    table = cp.place_decoys(cp.Network(nodes, [cp.Edge("vpn", name)]), 1)._repr_html_()
    assert "&lt;script&gt;" in table and "<script" not in table


def test_only_the_cli_names_options_and_it_has_one_for_each_keyword():
    code = "\n".join(file.read_text() for file in LIBRARY)
    text = re.sub(r'(?s)""".*?"""', "", code)  # A docstring may name a keyword that the CLI lacks.
    assert set(re.findall(r"""(?<=[ "(`])--[a-z][a-z-]+""", text)) <= {"--help"}
    options = {
        flag for at in commands(typer.main.get_command(app)) for each in at.params for flag in each.opts
    }
    named = {with_options(found[0]).split()[0] for found in KEYWORD.finditer(text)}
    assert len(named) > 20 and named <= options


def test_the_cli_prints_keywords_as_options():
    message = "Pass `scale='presence'`, `force=True` or `entries=`, and see `net check`."
    assert with_options(message) == "Pass --scale presence, --force or --entry, and see `net check`."


def test_assess_has_an_option_for_each_field_of_a_recipe_with_its_default():
    options = {each.name: each.default for each in typer.main.get_command(app).commands["assess"].params}
    for name, default in msgspec.structs.asdict(cp.Recipe()).items():
        assert str(options[name] or None) == str(default or None), name


def test_an_assessment_builds_its_attacker_once_and_once_for_the_last_line(monkeypatch):
    built, build = [], run.build_model
    for module in [at for name, at in sys.modules.items() if name.startswith("counterplay")]:
        if vars(module).get("build_model") is build:
            monkeypatch.setattr(
                module,
                "build_model",
                lambda *given, late=False: built.append(late) or build(*given, late=late),
            )
    cp.run_demo()
    assert built == [False, True]


@pytest.mark.parametrize(
    "command", ["report {} --force", "diff {0} {0}", "coverage show examples/coverage.csv"]
)
def test_commands_that_only_read_load_no_solver(cli, demo, command):
    cp.write_report(demo, "saved")
    script = (
        "import sys; from counterplay.cli import run; assert run(sys.argv[1:]) == 0; "
        "assert not sys.modules.keys() & {'numba', 'scipy', 'highspy', 'torch', 'polars', 'networkx'}"
    )
    assert subprocess.run([sys.executable, "-c", script, *command.format("saved").split()]).returncode == 0

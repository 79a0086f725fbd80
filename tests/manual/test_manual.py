"""The manual's commands run, its links lead somewhere, and the example is what its script makes."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import graphfill
from graphfill.cli import main
from graphfill.cli.commands import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/guide/first-steps.md"])
def test_the_commands_and_code_run(page, scratch):
    ran, names = 0, {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^graphfill .*", code.replace("\\\n", ""), re.MULTILINE):
            arguments = shlex.split(line, comments=True)[1:]
            with pytest.raises(SystemExit) as stop:
                main(arguments)
            assert stop.value.code == 0, line
            for flag in {"-o", "--report", "--save", "--trust"} & set(arguments):
                assert (scratch / arguments[arguments.index(flag) + 1]).stat().st_size > 0
            ran += 1
    assert ran >= 2
    assert "gf" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_and_flag_is_documented():
    manual = "\n".join(page.read_text() for page in PAGES)
    commands = typer.main.get_command(app).commands.values()
    flags = [p.opts + p.secondary_opts for command in commands for p in command.params]
    assert [names for names in flags if names[0][0] == "-" and not any(n in manual for n in names)] == []
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in graphfill.__all__ if f"`{name}" not in reference] == []


def test_every_documented_flag_exists():
    commands = typer.main.get_command(app).commands.values()
    flags = {name for command in commands for p in command.params for name in p.opts + p.secondary_opts}
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        blocks = re.findall(r"```.*?```|`[^`]+`", page.read_text().replace("\\\n", ""), re.DOTALL)
        lines = [line.strip("`") for block in blocks for line in block.splitlines()]
        # The benchmarks' scripts and other programs have flags of their own.
        ours = [
            line for line in lines if line.startswith(("graphfill ", "--", *(c.name + " " for c in commands)))
        ]
        named = {flag for line in ours for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", line)}
        assert named - flags - {"--help", "--version"} == set(), page.name


def test_every_documented_name_exists_after_a_plain_import():
    manual = "\n".join(page.read_text() for page in PAGES)
    names = set(re.findall(r"(?<![\w/.])(?:gf|graphfill)\.([A-Za-z_][\w.]*\w)", manual))
    for module, members in re.findall(r"^\| `graphfill\.(\w+)` \|(.*)", manual, re.MULTILINE):
        names |= {f"{module}.{name}" for name in re.findall(r"`([A-Za-z_]+)[(`]", members)}
    assert "clustering.cluster_profiles" in names
    code = "import operator, sys, graphfill; operator.attrgetter(*sys.argv[1:])(graphfill)"
    subprocess.run([sys.executable, "-c", code, *sorted(names - {"NAME"})], check=True)


def test_the_features_example_beats_the_commonest_value(scratch):
    found = runpy.run_path("examples/features.py")
    assert found["accuracy"] > found["mode"] + 0.2


def test_the_example_is_what_its_script_writes(scratch):
    for name in ("edges.csv", "nodes.csv"):
        (scratch / "examples" / name).unlink()
    runpy.run_path("examples/make_example.py", run_name="__main__")
    for name in ("edges.csv", "nodes.csv"):
        assert (scratch / "examples" / name).read_text() == (ROOT / "examples" / name).read_text()

"""The manual's links lead somewhere, its names and flags exist, and the example is what its script makes."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import graphfill
from graphfill.cli.commands import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples/README.md"], ids=lambda page: page.name
)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_architecture_names_code_that_exists():
    source = ROOT / "src/graphfill"
    names = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text())
    assert "pipeline.py" in names
    absent = [name for name in names if not (ROOT / name).exists() and not any(source.rglob(name))]
    assert absent == []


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

"""The README's and the guide's commands run, print what the pages show, and do what they say."""

import re
import runpy
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

ROOT = Path(__file__).parents[2]
OUTPUT_FLAGS = {"-o", "--report", "--save", "--trust", "--cells"}
JUDGED_BELOW = {"complete-a-database.md", "predict-a-rare-label.md", "run-it-every-night.md"}
NEEDS_DOWNLOADS = {"repeat-the-papers.md"}
OTHER_PAGES = [
    "README.md",
    "docs/reference/imputation.md",
    *(
        f"docs/guide/{page.name}"
        for page in sorted((ROOT / "docs/guide").glob("*.md"))
        if page.name not in JUDGED_BELOW | NEEDS_DOWNLOADS
    ),
]


def opening(line):
    """Its first two words, without numbers. Scores, and so the reasons, can differ between processors."""
    return re.findall(r"[^\W\d]+", line)[:2]


@pytest.fixture
def follow(in_scratch_folder, run, capsys):
    """Run a page's blocks in turn. Gives the true rows that each example script made, by its name."""
    shutil.copytree(ROOT / "examples", "examples")
    truth = {}

    def run_line(line):
        words = shlex.split(line, comments=True)
        if words[0] == "python":
            name = Path(words[1]).stem
            truth[name] = runpy.run_path(words[1])[name]()
            return ""
        if words[0] != "graphfill":
            return subprocess.run(words, check=True, capture_output=True, text=True).stdout
        printed = run(shlex.join(words[1:]))
        for flag in OUTPUT_FLAGS.intersection(words):
            assert Path(words[words.index(flag) + 1]).stat().st_size > 0
        return printed.out + printed.err

    def follow(page):
        blocks = re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        assert "sh" in dict(blocks)
        names = {}
        for language, code in blocks:
            if language == "sh":
                printed = "".join(run_line(line) for line in code.replace("\\\n", "").splitlines())
            elif language == "python":
                exec(code, names)
                printed = capsys.readouterr().out
            elif language == "text":
                openings = [opening(line) for line in printed.splitlines()]
                shown = [line for line in code.splitlines() if line != "..."]
                assert shown
                assert [line for line in shown if opening(line) not in openings] == []
        return truth

    return follow


def table_in(path, name):
    with closing(sqlite3.connect(path)) as database:
        return pd.read_sql(f"SELECT * FROM {name}", database)


@pytest.mark.parametrize("page", OTHER_PAGES)
def test_a_page_runs_and_prints_what_it_shows(page, follow):
    follow(page)


def test_completing_the_shop_gives_mostly_the_true_values(follow):
    truth = follow("docs/guide/complete-a-database.md")["make_shop"]
    products = table_in("filled.sqlite", "products")
    customers = table_in("filled.sqlite", "customers")
    true_products = pd.DataFrame(truth["products"], columns=products.columns)
    true_customers = pd.DataFrame(truth["customers"], columns=customers.columns)
    assert (products["category_id"] == true_products["category_id"])[products["id"] % 3 == 0].mean() > 0.9
    assert (customers["plan"] == true_customers["plan"])[customers["id"] % 5 < 2].mean() > 0.75


def test_the_rare_label_ranks_the_unreviewed_frauds_first(follow):
    accounts = pd.DataFrame(follow("docs/guide/predict-a-rare-label.md")["make_bank"])
    unreviewed = pd.read_csv("trust.csv").merge(accounts[~accounts["is_reviewed"]], on="id")
    assert roc_auc_score(unreviewed["is_fraud"], unreviewed["fraud_probability_yes"]) > 0.85


def test_the_nightly_run_fills_the_new_accounts(follow):
    follow("docs/guide/run-it-every-night.md")
    new_accounts = table_in("tonight.sqlite", "accounts").query("id > 3000")
    assert len(new_accounts) == 100
    assert new_accounts["fraud"].notna().all()

import re
from pathlib import Path

import pandas as pd

PAGE = (Path(__file__).parents[2] / "docs/reference/databases.md").read_text()


def test_the_tutorial_runs_and_prints_what_it_shows(shop, run):
    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
    for language, code in blocks:
        if language == "sh":
            printed = [run(line.removeprefix("graphfill ")).out for line in code.splitlines()]
        elif language == "text":
            assert [line for line in code.splitlines() if line not in printed[-1]] == []
        else:
            exec(code, {})
    assert {language for language, _ in blocks} == {"sh", "text", "python"}
    for folder in ("filled", "later"):
        products, customers = (pd.read_csv(f"{folder}/{name}.csv") for name in ("products", "customers"))
        categories, plans = (pd.DataFrame(shop[name]) for name in ("products", "customers"))
        assert (products["category_id"] == categories[1])[products["id"] % 3 == 0].mean() > 0.9
        assert (customers["plan"] == plans[2])[customers["id"] % 5 < 2].mean() > 0.75

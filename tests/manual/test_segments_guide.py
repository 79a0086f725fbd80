"""The guide to segments shows what its command prints."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_segments_are_the_guides(in_scratch_folder, run):
    runpy.run_path(str(ROOT / "examples/make_grocer.py"), run_name="__main__")
    said = run("cluster grocer --only households -o segments.csv").err
    page = (ROOT / "docs/guide/segment-customers.md").read_text()
    names = re.findall(r"category: more .*", said)
    assert len(names) == 4
    assert all(name in page for name in names)

"""Files that earlier releases saved still open, and give the results that they gave then."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import graphfill as gf
from graphfill.estimators.archive import VERSION

MODELS = Path(__file__).parent / "models"
SCRIPT = runpy.run_path(str(MODELS.with_name("released.py")))
FILES, FITTED, results = SCRIPT["FILES"], SCRIPT["FITTED"], SCRIPT["results"]


def test_the_current_format_has_a_model_of_each_kind():
    names = {path.stem for path in (MODELS / f"format-{VERSION}").glob("*.gf")}
    assert names == {f"{name}-{kind}" for kind, fitted in FITTED.items() for name in fitted}


@pytest.mark.parametrize(
    "path", sorted(MODELS.glob("*/*.gf")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_released_model_gives_its_results(path):
    model, folder = gf.load(path), path.parent
    assert model.summary()
    if path.stem.startswith(("amgc", "saga")):
        pytest.importorskip("torch")
    found = results(model, gf.read(*(folder / name for name in FILES[path.stem.split("-")[1]])))
    with np.load(folder / "expected.npz") as expected:
        np.testing.assert_allclose(found, expected[path.stem], atol=2e-3)

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.estimators import archive
from graphfill.estimators.archive import read_archive, write_archive
from graphfill.utils import memory

GRAPH = planted_graph(60, 2, n_columns=3).graph


@pytest.fixture
def saved(tmp_path):
    gf.ColumnMean().fit(GRAPH).save(tmp_path / "model.gf")
    return tmp_path / "model.gf"


def repack(path, entries=(), **manifest):
    with zipfile.ZipFile(path) as file:
        content = {name: file.read(name) for name in file.namelist()}
    content["model.json"] = json.dumps(json.loads(content["model.json"]) | manifest)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in (content | dict(entries)).items():
            file.writestr(name, data)


def test_values_come_back_exactly(tmp_path):
    content = {
        "arrays/0.npy": "a key that looks like an entry",
        "nested": [{"arrays": None, "text": "é\ud800"}, (1, 2.5, True)],
        "matrix": np.asfortranarray(np.float32([[1, np.nan], [-np.inf, 4]])),
        "scalars": [np.float32(0.1), np.int8(3), np.bool_(True), float("inf")],
        "empty": np.zeros((0, 3), np.int16),
    }
    write_archive(tmp_path / "a", {"state": content})
    back = read_archive(tmp_path / "a")["state"]
    np.testing.assert_equal(back, content)
    assert (back["matrix"].dtype, back["empty"].shape) == (np.float32, (0, 3))
    assert [type(x) for x in back["scalars"][:3]] == [np.float32, np.int8, np.bool_]


def test_the_file_is_what_the_docs_say(saved):
    with np.load(saved, allow_pickle=False) as file:
        manifest = json.loads(file["model.json"], parse_constant=pytest.fail)
        means = file[f"arrays/{manifest['arrays'].index(['state', 'mean'])}"]
    assert (manifest["format"], manifest["version"], manifest["estimator"]) == (
        "graphfill model",
        3,
        "ColumnMean",
    )
    np.testing.assert_allclose(means, GRAPH.attributes[GRAPH.observed].mean(axis=0), atol=1e-6)


def test_saving_twice_gives_the_same_bytes(saved, tmp_path):
    gf.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_failed_save_leaves_the_earlier_file(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match="pickle"):
        write_archive(saved, {"state": [np.zeros(9), np.array([{}], object)]})
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_every_cut_and_every_flipped_byte_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), read_archive(saved)
    for place in range(0, len(whole), 5):
        saved.write_bytes(whole[:place])
        with pytest.raises(gf.InputError, match=r"damaged|not a graphfill model"):
            gf.load(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 7]) + whole[place + 1 :])
        try:
            found = read_archive(saved)
        except gf.InputError:
            continue
        np.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": archive.VERSION + 1}, "saved by a newer graphfill"),
        ({"estimator": "Path"}, "Upgrade graphfill"),
        ({"parameters": {"novelty": 1}}, "Upgrade graphfill"),
        ({"format": "something else"}, "not a graphfill model"),
        ({"version": "one"}, "damaged"),
        ({"state": {}, "arrays": []}, "damaged"),
        ({"arrays": [["nowhere", 0]]}, "damaged"),
        ({"encoding": {"fields": 3}}, "damaged"),
    ],
)
def test_a_changed_manifest_is_refused(saved, change, message):
    repack(saved, **change)
    with pytest.raises(gf.InputError, match=message):
        gf.load(saved)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_are_never_opened(saved, tmp_path):
    entry = io.BytesIO()
    np.save(entry, np.array([Touch(tmp_path / "ran")]), allow_pickle=True)
    repack(saved, {"arrays/0.npy": entry.getvalue()})
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    for path, message in ((saved, "damaged"), (tmp_path / "model.pkl", "not a graphfill model")):
        with pytest.raises(gf.InputError, match=message):
            gf.load(path)
    assert not (tmp_path / "ran").exists()


def test_oversized_files_are_refused(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(memory, "available_memory", lambda: 1000)
        with pytest.raises(gf.InputError, match="GB of memory"):
            gf.load(saved)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (2**50,)})
    repack(saved, {"arrays/0.npy": header.getvalue()})
    with pytest.raises(gf.InputError, match="damaged"):
        gf.load(saved)
    repack(saved, {"arrays/0.npy": bytes(20_000_000)})
    with pytest.raises(gf.InputError, match="would unpack"):
        gf.load(saved)


def test_other_files_are_named_for_what_they_are(tmp_path):
    np.savez(tmp_path / "graph.npz", x=np.zeros(2))
    for name, message in (
        ("graph.npz", "not a graphfill model"),
        ("absent", "Cannot read"),
        ("", "Cannot read"),
    ):
        with pytest.raises(gf.InputError, match=message):
            gf.load(tmp_path / name)

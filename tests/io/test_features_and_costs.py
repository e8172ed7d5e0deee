import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge import InputError
from adjudge.io import load_votes, read_costs
from adjudge.io.features import open_features

VOTES = load_votes(pd.DataFrame({"item": [7, 8, 9], "a": [*"xyx"], "b": [*"xyy"]}))


def test_a_saved_model_takes_its_features_by_name(sim, tmp_path):
    votes, _, truth = sim.panel(300, accuracies=(0.6, 0.6))
    noise = sim.rng.normal(size=(300, 2))
    table = pd.DataFrame(noise + np.outer(truth, [2, -2]), columns=["up", "down"])
    adjudge.label(votes, features=table).save(tmp_path / "m")
    model = adjudge.load(tmp_path / "m")
    turned = model.apply(votes, features=table.assign(new=1.0)[["new", "down", "up"]])
    np.testing.assert_allclose(turned.proba, model.apply(votes, features=table.to_numpy()).proba)
    assert "Left out of the features: 'new'." in turned.notes
    with pytest.raises(InputError, match="'down'"):
        model.predict(votes, features=table.rename(columns={"down": "other"}))


@pytest.mark.parametrize("name", ["item", "photo_id"])
def test_rows_go_by_their_ids(name):
    table = pd.DataFrame({"user_id": [1, 1, 2], name: [9, 7, 8], "size": [0.9, 0.7, 0.8]})
    features = open_features(table, VOTES)
    assert features.of(VOTES).tolist() == [[0.7], [0.8], [0.9]]
    assert features.notes == ("Left out of the features: 'user_id'.",)


@pytest.mark.parametrize("item", [["topic", "turn"], ["photo"]])
def test_rows_go_by_the_columns_that_identify_the_votes(item):
    ids = pd.DataFrame({"topic": [1, 1, 2], "turn": [1, 2, 1], "photo": [7, 8, 9]})[item]
    votes = load_votes(ids.assign(a=[*"xyx"], b=[*"xyy"]), item=item)
    table = ids.assign(size=[0.7, 0.8, 0.9]).iloc[::-1, ::-1].reset_index(drop=True)
    assert open_features(table, votes).of(votes).tolist() == [[0.7], [0.8], [0.9]]


def test_two_columns_that_could_be_the_ids_are_refused():
    with pytest.raises(InputError, match="'id' and 'parent_id'"):
        open_features(pd.DataFrame({"id": [7, 8, 9], "parent_id": [8, 9, 7], "x": 1.0}), VOTES)


def test_a_thousands_mark_among_fractions_is_refused(tmp_path):
    (path := tmp_path / "f.csv").write_text('item,x\n7,2.5\n8,"1,200"\n9,3\n')
    with pytest.raises(InputError, match="thousands"):
        open_features(path, VOTES)


@pytest.mark.parametrize(
    "content",
    [
        "true,a,b,ask\na,0,1,0.5\nb,10,0,0.5\n",
        "true\\predicted,a,b,ask\na,0,1,0.5\nb,10,0,0.5\n",
        "Predicted class,a,b\na,0,10\nask,0.5,0.5\nb,1,0\n",
    ],
)
def test_the_corner_says_what_the_rows_of_costs_are(tmp_path, content):
    (path := tmp_path / "costs.csv").write_text(content)
    costs = read_costs(path, ["a", "b"])
    assert (costs.matrix.tolist(), costs.actions) == ([[0, 1, 0.5], [10, 0, 0.5]], ("ask",))


def test_a_corner_that_can_be_read_both_ways_is_refused(tmp_path):
    (path := tmp_path / "costs.csv").write_text("predicted/true,a,b\na,0,1\nb,10,0\n")
    with pytest.raises(InputError, match="corner"):
        read_costs(path, ["a", "b"])


@pytest.mark.parametrize("index", [None, "true"])
def test_costs_from_a_frame_saved_as_parquet(tmp_path, index):
    frame = pd.DataFrame({"a": [0, 10], "b": [1, 0]}, pd.Index(["a", "b"], name=index))
    frame.to_parquet(tmp_path / "costs.parquet")
    assert read_costs(tmp_path / "costs.parquet", ["a", "b"]).matrix.tolist() == [[0, 1], [10, 0]]


@pytest.fixture
def library(monkeypatch):
    """A stand-in for sentence-transformers, whose model counts letters and reads ten words."""

    class Model:
        max_seq_length = 10

        def __init__(self, name, *, revision, trust_remote_code):
            library.loaded.append((name, revision, trust_remote_code))
            self.model_card_data = SimpleNamespace(base_model_revision=revision or "c0ffee")

        def tokenizer(self, texts, verbose):
            return {"input_ids": [text.split() for text in texts]}

        def encode(self, texts, normalize_embeddings):
            counts = np.array([[1 + text.count(c) for c in library.letters] for text in texts])
            return counts / np.linalg.norm(counts, axis=1, keepdims=True)

    library = SimpleNamespace(
        SentenceTransformer=Model, __version__="6.0.0", letters="aeo", loaded=[]
    )
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    return library


TEXTS = pd.DataFrame(
    {"text": ["aa " * (1 + i // 2) if i % 2 else f"oo {i}" for i in range(26)], "a": [*"xy"] * 13}
).assign(b=[*"xy"] * 13)


def test_a_saved_model_keeps_to_its_embedder(library, tmp_path):
    result = adjudge.label(TEXTS, features=adjudge.Text("text", "some/name"))
    assert any("start of 3 of 26 texts" in note for note in result.notes)
    result.save(tmp_path / "m")
    model = adjudge.load(tmp_path / "m")
    assert library.loaded == [("some/name", None, False)]
    assert model.predict(TEXTS).tolist() == result.labels.tolist()
    assert library.loaded[1] == ("some/name", "c0ffee", False)
    library.letters = "azo"
    with pytest.raises(InputError, match="other vectors"):
        model.predict(TEXTS)


@pytest.mark.parametrize(("version", "revision"), [(1, None), (2, "c0ffee")])
def test_a_stored_model_asks_for_its_embedder(library, version, revision):
    model = adjudge.load(Path(__file__).parent / "stored" / f"format-{version}-text.adjudge")
    assert model.predict(TEXTS.assign(a="x", b="y")).tolist() == [*"xy"] * 13
    assert library.loaded == [("some/name", revision, False)]


def test_a_folder_that_is_gone_is_not_looked_for_on_the_hub(library, tmp_path):
    (folder := tmp_path / "embedder").mkdir()
    model = adjudge.label(TEXTS, features=adjudge.Text("text", str(folder))).model
    folder.rename(moved := tmp_path / "moved")
    with pytest.raises(InputError, match="no longer there"):
        model.predict(TEXTS)
    assert len(library.loaded) == 1
    assert len(model.predict(TEXTS, features=adjudge.Text("text", str(moved)))) == 26


def test_a_version_that_runs_a_folders_code_is_refused(library):
    library.__version__ = "5.7.0"
    with pytest.raises(InputError, match="Upgrade"):
        adjudge.label(TEXTS, features=adjudge.Text("text"))
    assert not library.loaded


def test_rows_do_not_go_by_position_beside_a_column_that_may_be_the_ids():
    with pytest.raises(InputError, match="'photo' of the table holds every item's id"):
        open_features(pd.DataFrame({"size": [0.9, 0.7, 0.8], "photo": [9, 7, 8]}), VOTES)

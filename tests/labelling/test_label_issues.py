import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import adjudge
from adjudge.cli import app
from adjudge.labelling.issues import best_cut


def planted(share, n=600):
    features, truth = make_blobs(n, 5, centers=3, cluster_std=2, random_state=0)
    return features, (truth + (np.random.default_rng(0).random(n) < share)) % 3, truth


@pytest.mark.parametrize("share", [0.05, 0.2])
def test_swapped_labels_are_found_and_counted(share):
    features, given, truth = planted(share)
    issues = adjudge.label(given[:, None], features=features).label_issues()
    table, wrong = issues.to_frame(), given != truth
    assert table["chance_wrong"].is_monotonic_decreasing and len(table) == len(given)
    listed = table[table["is_issue"]]
    assert 2 * wrong[listed["item"]].sum() / (len(listed) + wrong.sum()) > 0.9
    assert np.mean(listed["suggested"] == truth[listed["item"]]) > 0.9
    assert issues.n_wrong == pytest.approx(wrong.sum(), rel=0.35)


def test_clean_labels_have_next_to_no_issues():
    features, given, _ = planted(0)
    assert adjudge.label(given[:, None], features=features).label_issues().n_issues <= 3


def test_other_sources_and_gold_judge_one_source():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=(900, 1))
    votes = (truth + rng.integers(1, 3, (900, 5)) * (rng.random((900, 5)) < 0.15)) % 3
    result = adjudge.label(pd.DataFrame(votes, columns=[*"abcde"]), {7: (votes[7, 1] + 1) % 3})
    issues = result.label_issues("b")
    assert issues.n_wrong == pytest.approx(np.sum(votes[:, 1:2] != truth), rel=0.25)
    assert issues.to_frame().iloc[0][["item", "source", "chance_wrong"]].tolist() == [7, "b", 1]
    assert result.label_issues().n_labels == votes.size
    with pytest.raises(adjudge.InputError, match="no source 'z'"):
        result.label_issues("z")


def test_one_source_needs_features():
    with pytest.raises(adjudge.InputError, match="Give `features`"):
        adjudge.label([["a"], ["b"]]).label_issues()


def test_the_cut_has_the_greatest_expected_f1():
    rng = np.random.default_rng(0)
    chances = np.sort(rng.beta(0.4, 1.5, 200))[::-1]
    wrong = rng.random((2000, 200)) < chances
    f1 = (2 * wrong.cumsum(1) / (np.arange(1, 201) + wrong.sum(1, keepdims=True))).mean(0)
    assert f1[best_cut(rng.permutation(chances)) - 1] > f1.max() - 0.002


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    features, given, truth = planted(0.1, 300)
    texts = [f"the text number {row}" for row in range(300)]
    data = {"id": range(300), "text": texts, "email": texts, "label": given}
    pd.DataFrame(data).to_csv("data.csv", index=False)
    np.save("features.npy", features)
    line = ["issues", "data.csv", "--features", "features.npy"]
    app([*line, "--out", "issues.csv", "--json"], standalone_mode=False)
    found, written = json.loads(capsys.readouterr().out), pd.read_csv("issues.csv")
    assert found["n_issues"] == len(found["issues"]) == written["is_issue"].sum() > 20
    assert "text" in written and "email" not in written
    assert written["suggested"][0] == truth[written["item"][0]]
    app(line, standalone_mode=False)
    assert "estimated to be wrong" in capsys.readouterr().out

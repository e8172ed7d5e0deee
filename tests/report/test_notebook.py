"""Results display as tables in a notebook, where users' text stays text."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import adjudge

MARKUP = "<b>$1 & $2</b>"


def parsed(result):
    """The paragraphs, and the table's columns by name."""
    root = ElementTree.fromstring(result._repr_html_())
    assert {"tex2jax_ignore", "mathjax_ignore"} <= set(root.get("class").split())
    assert {e.tag for e in root.iter()} <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    rows = [[cell.text for cell in row] for row in root.iter("tr")]
    return [p.text for p in root.iter("p")], {name: rest for name, *rest in zip(*rows, strict=True)}


@pytest.fixture
def table(sim):
    truth = sim.truth(300)
    names = np.array([MARKUP, "plain", None], dtype=object)
    votes = pd.DataFrame(names[sim.votes(truth, [0.8] * 3)], columns=[f"{MARKUP}!", "b", "c"])
    return votes.assign(id=[f"<i>{row}" for row in range(300)]), names[sim.gold(truth, 100)]


def test_labels_show_their_summary_and_first_rows_but_no_other_column(table):
    votes, gold = table
    result = adjudge.label(votes.assign(email="private"), gold, sources=list(votes)[:3])
    paragraphs, columns = parsed(result)
    assert paragraphs == [repr(result), "The first 10 of 300 rows."]
    assert list(columns) == ["item", "label", "confidence", "origin"]
    assert columns["item"][3] == "<i>3" and columns["label"] == result.labels[:10].tolist()
    assert np.allclose(np.array(columns["confidence"], float), result.confidence[:10])


def test_every_result_with_a_table_shows_it(table):
    result, scores = adjudge.label(*table), np.arange(40) % 2
    graded = pd.DataFrame({"system": [MARKUP] * 20 + ["other"] * 20, "judge": scores})
    curves = adjudge.study.learning_curves({MARKUP: GaussianNB()}, np.eye(40), scores, repeats=5)
    for shown, column, value in [
        (result.model.apply(table[0]), "label", MARKUP),
        (result.label_issues(), "given", MARKUP),
        (result.agreement(), "class", MARKUP),
        (result.explain("<i>0"), "source", f"{MARKUP}!"),
        (adjudge.prevalence(*table), "class", MARKUP),
        (adjudge.evaluate(graded, by="system"), "system", MARKUP),
        (curves, "model", MARKUP),
    ]:
        assert value in parsed(shown)[1][column]


@pytest.mark.parametrize(
    ("votes", "loss", "first"),
    [
        ([[{"a"}, {"a"}], [{"b"}, {"a", "b"}]], "f1", "a"),
        ([[1234567.25, 1234567.25], [2.5, 3.5]], "squared", "1234567.25"),
    ],
)
def test_other_kinds_of_answer_show_too(votes, loss, first):
    result = adjudge.label(pd.DataFrame(votes, columns=["x", "y"]), loss=loss)
    assert first in parsed(result)[1]["label"][0]

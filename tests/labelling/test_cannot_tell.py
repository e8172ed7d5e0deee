"""An audited item that nobody could answer counts against every bound."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import adjudge
from adjudge.audit.exact import hypergeom_upper_bound
from adjudge.votes.gold import CANNOT_TELL


@pytest.fixture
def audit(sim):
    """Flawless votes, and an audit of 100 with 5 items that nobody could tell."""
    truth = sim.truth(1000)
    votes = pd.DataFrame({"item": range(1000), "one": truth, "two": truth, "three": truth})
    items = adjudge.next_items(votes, n=100, purpose="audit")
    labels = np.where(np.arange(100) % 20 == 7, CANNOT_TELL, truth[items].astype(object))
    return votes, pd.DataFrame({"item": items, "label": labels, "purpose": "audit"})


def test_it_is_an_error_in_the_audit_and_among_the_labels(audit, tmp_path):
    votes, gold = audit
    gold.to_csv(path := tmp_path / "gold.csv", index=False)
    bound = (hypergeom_upper_bound(5, 100, 900, 0.05) + 5) / 905
    for certificate in (
        adjudge.label(votes, path).certificate,
        adjudge.label(adjudge.label(votes, gold).votes, classes=[0, 1]).certificate,
        adjudge.certify(votes["one"].to_numpy(), path),
    ):
        assert (certificate.n_audit, certificate.n_covered) == (100, 905)
        assert certificate.bound == pytest.approx(bound)


@pytest.mark.parametrize("anytime", [False, True])
def test_its_label_is_never_accepted_and_it_is_not_drawn_again(audit, anytime, tmp_path):
    votes, gold = audit
    stuck = gold["item"][gold["label"] == CANNOT_TELL]
    result = adjudge.label(votes, gold, max_error=0.25, anytime=anytime)
    assert sorted(np.flatnonzero(~result.accepted)) == sorted(stuck)
    assert adjudge.label(votes, gold, max_error=0.06, anytime=anytime).accepted.sum() < 500
    assert not set(stuck) & set(adjudge.next_items(votes, gold, purpose="audit"))
    result.report(tmp_path / "report.html")
    assert "Nobody could tell" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_intervals_allow_for_any_answer_to_it(audit):
    votes, gold = audit
    ends = []
    for guess in (0, CANNOT_TELL, 1):
        filled = gold.assign(label=gold["label"].where(gold["label"] != CANNOT_TELL, guess))
        row = adjudge.evaluate(votes, filled).to_frame().iloc[0]
        shares = adjudge.prevalence(votes, filled).gold_only
        ends.append([[row["low"], shares.low[1]], [row["high"], shares.high[1]]])
    assert ends[1][0] == pytest.approx(ends[0][0]) and ends[1][1] == pytest.approx(ends[2][1])


def test_what_cannot_allow_for_it_is_refused(audit):
    with pytest.raises(adjudge.InputError, match="nobody could tell"):
        adjudge.label(*audit, method="minimax")
    with pytest.raises(adjudge.InputError, match="nobody could tell"):
        adjudge.label(*audit).class_bounds()


def test_the_bound_holds_when_the_wrong_labels_are_the_hard_ones(sim):
    truth = sim.truth(500)
    labels, failures = sim.votes(truth, [0.8])[:, 0], {CANNOT_TELL: 0, None: 0}
    for _ in range(30):
        rows = sim.rng.choice(500, 60, replace=False)
        for word in failures:
            gold = {row: truth[row] if truth[row] == labels[row] else word for row in rows}
            bound = adjudge.certify(labels, gold, confidence=0.8).bound
            failures[word] += bound < np.sum(labels != truth) / (
                500 - np.sum((labels == truth)[rows])
            )
    assert failures[CANNOT_TELL] <= binom.ppf(0.999, 30, 0.2) and failures[None] == 30

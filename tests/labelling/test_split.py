"""How much of the gold teaches the model, and what the user is told of the rest."""

import numpy as np
import pytest

import adjudge


def advises_against_certifying(result):
    return any("certify=False" in note for note in result.notes)


@pytest.mark.parametrize(("n_gold", "n_audit"), [(1, 1), (30, 15), (100, 70), (400, 300)])
def test_where_gold_can_teach_little_most_of_it_audits(sim, n_gold, n_audit):
    truth = sim.truth(5000)
    result = adjudge.label(sim.votes(truth, [0.9] * 7), sim.gold(truth, n_gold))
    assert result.certificate.n_audit == n_audit
    assert not advises_against_certifying(result)


def test_where_gold_has_much_to_teach_half_of_it_does_and_the_user_is_told(sim):
    truth = sim.truth(5000, [1] * 6)
    votes = (sim.votes(truth, [0.75] * 6, 6) + np.array([1, 1, 1, 2, 3, 4])) % 6
    gold = sim.gold(truth, 80)
    result, uncertified = (adjudge.label(votes, gold, certify=it) for it in (True, False))
    assert result.certificate.n_audit == 40
    assert advises_against_certifying(result) and not advises_against_certifying(uncertified)
    assert np.mean(uncertified.labels != truth) < 0.9 * np.mean(result.labels != truth)

"""A kind of answer that the pipeline has never heard of gets every job from one `Task`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge.aggregate.protocol import FitResult
from adjudge.audit.sampling import random_traits
from adjudge.labelling import storage
from adjudge.tasks import registry
from adjudge.tasks.base import Decisions, Model, Task, Trainer
from adjudge.tasks.triples import VoteTriples
from adjudge.votes import Gold, Votes


class Distance:
    """The loss between two numbers from 0 to 1."""

    span = (0.0, 1.0)


@dataclass(frozen=True)
class Scores:
    values: np.ndarray  # items × sources, with NaN for no vote

    def __len__(self):
        return len(self.values)

    def take(self, rows):
        return Scores(self.values[rows])


@dataclass(frozen=True)
class ShiftedMean(Model):
    sources: np.ndarray
    shift: float
    method: str
    reference: np.ndarray
    classes, loss = np.empty(0), Distance()

    @property
    def seen(self):
        return Scores(self.reference)

    def decide(self, evidence):
        spread = np.nanstd(evidence.values, axis=1)
        means = (np.nanmean(evidence.values, axis=1) + self.shift).clip(0, 1)
        return Decisions(means, 1 - spread, spread)


@dataclass
class ShiftTrainer(Trainer):
    task: Task
    method: str

    def learn(self, gold):
        misses = self.task.answers(gold) - self.task.scores_given[gold.rows].mean(axis=1)
        return FitResult(misses.mean() if len(gold) else 0.0)

    def model(self, fit_result, gold):
        task = self.task
        return ShiftedMean(task.votes.sources, fit_result.predictor, self.method, task.scores_given)


class ScoreVotes(Votes):
    n_votes = property(lambda self: self.table.size)


@dataclass(frozen=True, eq=False)
class ScoreTask(Task):
    truth: np.ndarray
    model_type, kind, instructions = ShiftedMean, "scores", "a number from 0 to 1"

    @classmethod
    def read(cls, request):
        if request.loss != "distance":
            return None
        scores = np.reshape(request.votes, (len(request.votes), -1))
        truth = np.full(len(scores), np.nan) if request.gold is None else request.gold
        rows = np.flatnonzero(~np.isnan(truth))
        gold = Gold(rows, rows, np.zeros(len(rows), np.int8))
        items, sources = map(np.arange, scores.shape)
        return cls(ScoreVotes(items, sources, np.empty(0), scores, gold), Distance(), truth)

    read_labels = read

    @classmethod
    def read_for(cls, model, request):
        return cls.read(replace(request, loss="distance")), model

    @property
    def scores_given(self):
        return self.votes.table

    @property
    def evidence(self):
        return Scores(self.scores_given)

    def each_vote(self, evidence):
        cells = np.nonzero(~np.isnan(evidence.values))
        return VoteTriples(*cells, evidence.values[cells], evidence.values.shape[1])

    def without_each_vote(self, evidence):
        return Scores(np.where(np.eye(evidence.values.shape[1]), np.nan, evidence.values))

    def compare(self, first, second):
        means = np.vstack([first.values, second.values]).mean(axis=1)
        return random_traits({"the scores are high": means > np.median(means)}, len(first))

    def trainer(self, sample, settings):
        return ShiftTrainer(self, settings.method)

    def answers(self, gold):
        return self.truth[gold.answers]

    def losses(self, codes, answers):
        return np.abs(codes - answers)

    def texts(self, codes):
        return codes


@pytest.fixture
def scores(monkeypatch, sim):
    monkeypatch.setattr(registry, "TASKS", (ScoreTask, *registry.TASKS))
    part = storage._Part(ShiftedMean, "sources shift method reference")
    monkeypatch.setitem(storage._PARTS, "shifted mean", part)
    monkeypatch.setitem(storage._NAMES, ShiftedMean, "shifted mean")
    truth = sim.rng.uniform(0.2, 0.6, 2000)
    votes = truth[:, None] + 0.1 + sim.rng.normal(0, [0.02, 0.04, 0.1], (2000, 3))
    return votes, np.where(sim.rng.random(2000) < 0.3, truth, np.nan), truth


def test_it_is_labelled_certified_and_accepted(scores):
    votes, gold, truth = scores
    result = adjudge.label(votes, gold, loss="distance", max_error=0.06)
    cost = np.abs(result.labels - truth)[~result.is_gold].mean()
    assert cost < result.certificate.bound < 0.05 < result.comparison.majority_loss
    assert result.accepted.all() and (result.labels == truth)[result.is_gold].all()
    assert result.sources["loss"].argmax() == 2
    assert adjudge.certify(votes[:, 0], gold, loss="distance").estimate == pytest.approx(0.1, 0.05)
    for chosen in truth > 0.5, np.arange(2000) < 300:
        assert (
            adjudge.label(votes, np.where(chosen, truth, np.nan), loss="distance").certificate
            is None
        )


def test_it_is_explained_reported_saved_and_applied(scores, tmp_path):
    votes, gold, _ = scores
    result = adjudge.label(votes, gold, loss="distance")
    item = int(np.argmin(result.is_gold))
    why = result.explain(item)
    assert why.label == result.labels[item] and {v.vote for v in why.votes} == set(votes[item])
    result.report(tmp_path / "report.html")
    assert str(result.certificate) in (tmp_path / "report.html").read_text(encoding="utf-8")
    result.save(tmp_path / "model")
    model = adjudge.load(tmp_path / "model")
    assert (model.predict(votes) == result.labels)[~result.is_gold].all()
    assert model.drift(votes) is None and "drifted" in model.drift(votes + 0.2)
    with pytest.raises(adjudge.InputError, match="are scores, which have no bounds by class"):
        result.class_bounds()


def test_it_has_a_sheet_of_the_least_sure_items(scores, tmp_path):
    votes, gold, _ = scores
    items = adjudge.next_items(votes, gold, loss="distance", n=5, out=tmp_path / "sheet.csv")
    assert items.tolist() == np.argsort(-votes.std(axis=1) * np.isnan(gold))[:5].tolist()
    assert pd.read_csv(tmp_path / "sheet.csv")["item"].tolist() == items.tolist()

"""Whole outputs: each item's answer is a set, a ranking, a sequence or whatever its loss scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import ClassBounds, Randomness, class_bounds
from adjudge.errors import InputError
from adjudge.losses import F1, Chain, Hamming, Kendall, Matching, PrecisionAtK
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import split, starts_of
from adjudge.losses.names import structured_loss
from adjudge.tasks.base import Choices, Columns, Model, Request, Task
from adjudge.tasks.outputs.context import Tokens
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.rankings import candidates
from adjudge.tasks.outputs.sets import n_common
from adjudge.tasks.parsing.checks import check_complete
from adjudge.tasks.parsing.inputs import OutputVotes, load_outputs
from adjudge.tasks.parsing.kinds import Kind, kind_of
from adjudge.tasks.parsing.shown import ShownForm
from adjudge.tasks.parsing.text import JOINERS
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.tasks.structured_model import DECOMPOSITIONS, StructuredModel, StructuredTrainer
from adjudge.tasks.structured_traits import compare_panels
from adjudge.tasks.triples import VoteTriples
from adjudge.votes import Gold
from adjudge.votes.align import match_sources, require_all_sources
from adjudge.votes.column import CodedColumn, Column, objects
from adjudge.votes.gold import RawGold
from adjudge.votes.wording import listing, quoted

_EXTRAS = {
    Kind.SET: {"model", "review", "proba", "class bounds"},
    Kind.RANKING: {"model", "review"},
    Kind.SEQUENCE: {"model", "review", "proba"},
    Kind.SPANS: {"model", "review", "class bounds"},
    Kind.OTHER: set(),
}
_COSTS: dict[type, str] = {
    F1: "1 − its F-measure",
    Hamming: "the share of all the labels that are wrongly in or out",
    Kendall: "the share of its pairs that are in the wrong order",
    Chain: "the share of its tokens that have the wrong tag",
}
_MAJORITY_ITEMS = 3_000


@dataclass(frozen=True, eq=False)
class StructuredTask(Task[Panel, Outputs]):
    """Gold is split, audited and counted by whole items. `tasks/outputs/` has each kind's model.

    Attributes:
        shares_codes: Whether a label has the same code here as in the model's stored votes.
    """

    votes: OutputVotes
    shares_codes: bool = True
    model_type = StructuredModel
    load = staticmethod(load_outputs)

    def __post_init__(self) -> None:
        if self._kind is Kind.RANKING and isinstance(self.loss, Matching):
            sizes, wanted = candidates(self.evidence).lengths, len(self.loss.distances)
            if (odd := (sizes > 0) & (sizes != wanted)).any():
                raise InputError(
                    f"The item {quoted(self.votes.items[odd.argmax()])} has {sizes[odd][0]} "
                    f"labels, but the distances are for {wanted}. Use Kendall() where sizes vary."
                )

    @classmethod
    def read(cls, request: Request) -> Self | None:
        if (loss := structured_loss(request.loss)) is None or not cls.takes(loss):
            return None
        votes = cls.load(request.votes, request.gold, loss, request.classes, request.options)
        return cls(votes, loss)

    @classmethod
    def read_labels(cls, request: Request) -> Self | None:
        if (loss := structured_loss(request.loss)) is None or not cls.takes(loss):
            return None
        votes = cls.load(
            request.votes, request.gold, loss, request.classes, request.options, single=True
        )
        labels, items = votes.panel.votes, votes.items[votes.panel.item]
        check_complete(labels, items, "the labels", votes.form)
        if isinstance(loss, PrecisionAtK) and (odd := labels.lengths != loss.k).any():
            raise InputError(
                f"The item {quoted(items[odd.argmax()])} does not have {loss.k} labels. Give each "
                "exactly k."
            )
        if isinstance(loss, Hamming) and not votes.n_voted:
            raise InputError("Hamming loss is a share of all the labels. List them in `classes`.")
        return cls(votes, loss)

    @classmethod
    def read_for(cls, model: StructuredModel, request: Request) -> tuple[Self, Model]:
        if kind_of(model.loss) is Kind.OTHER:
            raise InputError(f"A model under {type(model.loss).__name__} cannot label new items.")
        votes = cls.load(
            request.votes,
            request.gold,
            model.loss,
            model.classes if len(model.classes) else None,
            request.options,
            own_gold=request.gold is not None,
            new_labels=kind_of(model.loss) is Kind.RANKING,
        )
        panel, n_sources = votes.panel, len(model.sources)
        has_names = not isinstance(request.votes, list | tuple | np.ndarray)
        if not has_names and votes.sources.tolist() == list(range(panel.n_sources)):
            require_all_sources(panel.n_sources, n_sources)
        else:
            places, notes = match_sources(votes.sources, model.sources)
            voters = places[panel.voters]
            kept = np.flatnonzero(voters >= 0)
            kept = kept[np.argsort(panel.item[kept] * n_sources + voters[kept])]
            sizes = np.bincount(panel.item[kept], minlength=len(panel))
            panel = Panel(panel.votes.take(kept), voters[kept], sizes, n_sources)
            votes = replace(votes, panel=panel, notes=(*votes.notes, *notes))
        votes = replace(votes, sources=model.sources)
        return cls(votes, model.loss, shares_codes=len(model.classes) > 0), model

    def with_answers(self, more: RawGold) -> Self:
        votes, (gold, truth) = self.votes, self.votes.read_gold(more)
        gold = votes.gold.plus(replace(gold, answers=gold.answers + len(votes.truth)))
        truth = Outputs.joined([votes.truth, truth])
        return replace(self, votes=replace(votes, gold=gold, truth=truth))

    @property
    def kind(self) -> str:
        is_own = self._kind is not Kind.OTHER
        return f"{self._kind.value}s" if is_own else f"outputs of {type(self.loss).__name__}"

    @property
    def extras(self) -> frozenset[str]:
        return frozenset(_EXTRAS[self._kind])

    @property
    def evidence(self) -> Panel:
        return self.votes.panel

    def each_vote(self, evidence: Panel) -> VoteTriples[Outputs]:
        return VoteTriples(evidence.item, evidence.voters, evidence.votes, evidence.n_sources)

    def without_each_vote(self, evidence: Panel) -> Panel:
        n_votes = len(evidence.voters)
        kept = np.nonzero(~np.eye(n_votes, dtype=bool))[1]
        sizes = np.full(n_votes, n_votes - 1)
        return Panel(evidence.votes.take(kept), evidence.voters[kept], sizes, evidence.n_sources)

    def compare(self, first: Panel, second: Panel) -> Randomness:
        return compare_panels(first, second, self.votes, by_label=self.shares_codes)

    @property
    def covered(self) -> NDArray[np.bool_]:
        return self.evidence.sizes > 0

    def trainer(self, sample: FitSample[Panel], settings: Settings) -> StructuredTrainer:
        return StructuredTrainer(self.votes, self.loss, sample, settings.method)

    def majority(self, sample: FitSample[Panel]) -> Model | None:
        if self._kind is Kind.OTHER:
            return None
        few = sample.random_rows(_MAJORITY_ITEMS)
        return super().majority(replace(sample, sampled=few, keys=sample.keys[few]))

    def answers(self, gold: Gold) -> Outputs:
        return self.votes.truth.take(gold.answers)

    def losses(self, codes: Outputs, answers: Outputs) -> Floats:
        space = DECOMPOSITIONS[self._kind](self.loss, self.votes.names, self.evidence)
        return space.costs(self._firm(codes), answers)

    def source_ratios(self, votes: Outputs, labels: Outputs) -> dict[str, tuple[Ints, Ints]]:
        if self._kind is not Kind.SET:
            return {}
        hits = n_common(named := self._firm(votes), labels)
        return {"precision": (hits, named.lengths), "recall": (hits, labels.lengths)}

    def count_labels(self, codes: Outputs) -> Ints | None:
        is_set = self._kind is Kind.SET
        return np.bincount(codes.codes, minlength=len(self.label_names)) if is_set else None

    def class_bounds(
        self,
        codes: Outputs,
        answers: Outputs,
        counts: Ints,
        n: int,
        which: Ints,
        confidence: float,
        n_later: int,
    ) -> ClassBounds:
        """Each label is a problem of two classes: it belongs to a set, or not."""

        def bounds(label: int) -> tuple[float, ...]:
            decided, true = (
                np.bincount(side.owner[side.codes == label], minlength=len(side))
                for side in (codes, answers)
            )
            unaudited = [n - counts[label], counts[label]]
            one = class_bounds(decided, true, unaudited, confidence, n_later)
            return one.precision[1], one.precision_low[1], one.recall[1], one.recall_low[1]

        precision, precision_low, recall, recall_low = np.array([*map(bounds, which)]).T
        return ClassBounds(precision, precision_low, recall, recall_low, confidence)

    def ratings(self) -> tuple[Ints, Ints, Ints, NDArray[Any]]:
        if self._kind is not Kind.SEQUENCE:
            return super().ratings()
        tokens = Tokens.of(self.evidence)
        return tokens.token, tokens.voters, tokens.tags, self.votes.classes

    def texts(self, codes: Outputs) -> NDArray[Any]:
        return self._form.texts(self._cast(codes))

    @property
    def instructions(self) -> str:
        names = listing(self.votes.classes, 10)
        return {
            Kind.SET: f"all that apply of {names}, as 'a; b', or else 'none'",
            Kind.RANKING: "all the item's labels from the best to the worst, as 'a > b > c'",
            Kind.SEQUENCE: f"a tag for each token, out of {names}",
            Kind.OTHER: "the answers",
        }[self._kind]

    @property
    def choices(self) -> Choices:
        names = tuple(map(str, self.votes.form.names))
        return Choices(names, several=True) if self._kind is Kind.SET else Choices()

    def labels(self, codes: Outputs) -> NDArray[Any]:
        return self.votes.form.labels(codes)

    def brief(self, codes: Outputs, row: int) -> list[Any]:
        """Of spans, only the tokens that are in one."""
        if self._kind is Kind.OTHER:
            return list(map(str, self.texts(codes)))
        lists = self._form.lists(self._cast(codes))
        if self._kind is Kind.SEQUENCE and "O" in self._form.names:
            words = self.shown_cells(np.array([row])).get("token") if self._has_token_rows else None
            lists = [
                [
                    f"{at if words is None else words[at]}:{t}"
                    for at, t in enumerate(tags)
                    if t != "O"
                ]
                for tags in lists
            ]
        return [JOINERS[self._kind].join(map(str, one)) or "none" for one in lists]

    def with_gold(self, codes: Outputs, gold: Gold) -> Outputs:
        which = np.arange(len(codes))
        which[gold.rows] = len(codes) + gold.answers
        return Outputs.joined([codes, self.votes.truth]).take(which)

    def label_columns(self, codes: Outputs, *, for_file: bool) -> dict[str, NDArray[Any] | Column]:
        if (lengths := self.rows_per_item) is None:
            if for_file or self.votes.library != "pandas":
                return {"label": self.texts(codes)}
            labels = self.labels(codes)
            return {"label": objects(labels if labels.ndim == 1 else labels.tolist())}
        tags, details = np.full(lengths.sum(), -1), self.votes.details
        tags[np.repeat(codes.lengths > 0, lengths)] = codes.codes
        return {
            "position": np.arange(len(tags)) - np.repeat(starts_of(lengths), lengths),
            **{name: details[name] for name in ("position", "token") if name in details},
            "label": CodedColumn(tags, self.votes.classes),
        }

    def proba(self, model: StructuredModel, codes: Outputs) -> Floats | list[Floats]:
        """For sets, items × labels; for sequences, tokens × tags for each item."""
        is_set, is_gold = self._kind is Kind.SET, np.zeros(len(codes), dtype=bool)
        is_gold[self.votes.gold.rows] = True
        predicted, known = model.predict_proba(self.evidence), np.flatnonzero(is_gold[codes.owner])
        item = np.arange(len(codes)) if is_set else codes.owner
        proba = np.zeros((len(item), len(self.votes.classes)))
        proba[self.covered[item] | is_set, : predicted.shape[1]] = predicted
        proba[is_gold[item]] = 0
        proba[codes.owner[known] if is_set else known, codes.codes[known]] = 1
        return proba if is_set else split(proba, codes.lengths)

    def proba_columns(self, proba: Any) -> Columns:
        if self._kind is Kind.SET:
            return super().proba_columns(proba)
        if (lengths := self.rows_per_item) is None:
            raise InputError("A column for each tag needs a row per token. Leave out `proba`.")
        by_token = np.full((lengths.sum(), len(self.votes.classes)), np.nan)
        by_token[np.repeat([len(one) > 0 for one in proba], lengths)] = np.concatenate(proba)
        return super().proba_columns(by_token)

    def notes(self, model: Model, sample: FitSample[Panel], is_certified: bool) -> list[str]:
        cost = _COSTS.get(type(self.loss)) if is_certified else None
        notes = [f"An item's cost is {cost}."] if cost else []
        notes += super().notes(model, sample, is_certified)
        if self._kind is not Kind.OTHER and (unseen := self.votes.form.names[self.votes.n_voted :]):
            notes.append(f"Only the gold names {listing(unseen)}, so the model never does.")
        return notes

    @property
    def rows_per_item(self) -> Ints | None:
        return self.votes.lengths

    @property
    def shown(self) -> tuple[str, ...]:
        """Tokens are what is tagged, so they are always shown."""
        tokens = ("token",) if self._has_token_rows and "token" in self.votes.details else ()
        return tuple(dict.fromkeys((*tokens, *self.votes.shown)))

    @property
    def _kind(self) -> Kind:
        return self.votes.form.kind

    @property
    def _has_token_rows(self) -> bool:
        return self.votes.lengths is not None

    @cached_property
    def _form(self) -> ShownForm:
        """The form in which the code -1, for a token without a vote, reads as "?"."""
        return replace(self.votes.form, names=[*self.votes.form.names, "?"])

    def _firm(self, codes: Outputs) -> Outputs:
        """A soft vote for a set counts as the labels that it finds likelier in than out."""
        return codes.keeping(codes.values > 0.5) if self._kind is Kind.SET else codes

    def _cast(self, codes: Outputs) -> Outputs:
        """The same, and without the labels that a vote leaves unranked."""
        is_ranking = self._kind is Kind.RANKING
        return codes.keeping(~np.isnan(codes.values)) if is_ranking else self._firm(codes)

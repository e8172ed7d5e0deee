"""Open answers: each item has its own candidates, none of which need be right."""

import operator
import re
import unicodedata
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adjudge.aggregate.arrays import largest
from adjudge.errors import InputError
from adjudge.losses import ZeroOne
from adjudge.losses.base import Floats, Ints
from adjudge.losses.values import Mismatch
from adjudge.tasks.base import Decisions, Model, Request
from adjudge.tasks.sample import FitSample
from adjudge.tasks.settings import Settings
from adjudge.tasks.values import reading
from adjudge.tasks.values.base import Codes, ValueTask, ValueTrainer, check_stored
from adjudge.tasks.values.panel import ValuePanel
from adjudge.tasks.values.weighing import ANSWER, Candidates, Weighing, fit_sources, fit_weighing
from adjudge.votes.column import as_values, first_rows, objects
from adjudge.votes.options import as_list
from adjudge.votes.schema import AnswerFormat
from adjudge.votes.spelling import DOUBTFUL, FAILURES, is_excuse
from adjudge.votes.wording import counted, listing, quoted

_NUMBER = re.compile(
    r"([+-]?)[$€£]?((?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(e[+-]?\d\d?)?", re.ASCII
)
_IDLE_SPACES = re.compile(r" (?:(?=\W)|(?<=\W ))")
_RANKS = ["'the commonest answer'", "'the second commonest'", "'another answer'"]


def as_text(answer: Any) -> str:
    """A frame turns whole numbers into floats where some are missing, which is undone here."""
    is_whole = isinstance(answer, float) and answer.is_integer()
    return str(int(answer) if is_whole else answer)


def plain_form(text: str) -> str:
    """One spelling for answers that differ only in case, spacing, markup or a number's format.

    >>> [plain_form(text) for text in ("**Paris**.", "$1,000.50", "[1, 2]", "042", "New  York")]
    ['paris', '1000.5', '[1,2]', '42', 'new york']
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("−", "-")
    if text.isdigit():
        return text.lstrip("0") or "0"
    text = " ".join(text.casefold().split())
    if (text.replace(" ", "").isalnum() and not text[0].isdigit()) or text in FAILURES:
        return text
    text = text.removesuffix(".") or text
    while len(text) > 2 and text[0] == text[-1] and text[0] in "*`'\"$":
        text = text[1:-1].strip().removesuffix(".") or text[1:-1]
    if number := _NUMBER.fullmatch(text):
        digits = f"{Decimal(number[2].replace(',', '') + (number[3] or '')):f}"
        digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
        return f"-{digits}" if number[1] == "-" and digits != "0" else digits
    return _IDLE_SPACES.sub("", text) if " " in text else text


class _OpenFormat(AnswerFormat):
    label_names = ("answer",)
    may_be_negative = True

    def labels_in(self, cell: Any) -> Iterable[Hashable]:
        return [plain_form(as_text(cell))]

    def vote_alike(self, first: NDArray[Any], second: NDArray[Any]) -> bool:
        ours, theirs = (map(self.labels_in, as_values(cells)) for cells in (first, second))
        return 10 * sum(map(operator.eq, ours, theirs)) > len(first)


class AnswerParser(reading.ValueParser):
    form = _OpenFormat()

    def __init__(self, loss: Mismatch, request: Request) -> None:
        self.loss, self.abstain = loss, as_list(request.options.get("abstain"))
        # The key of each normal form so far, under the plain rule and under any other.
        self.plain_keys: dict[Hashable, int] = {}
        self.own_keys: dict[Hashable, int] = {}

    def __call__(self, cells: NDArray[Any], counts: Ints, first: int = 0) -> reading.ParsedValues:
        texts = [cell if type(cell) is str else as_text(cell) for cell in as_values(cells)]
        plain = _numbered(map(plain_form, texts), self.plain_keys)

        def is_among(values: Iterable[Any]) -> NDArray[np.bool_]:
            return np.isin(plain, [self.plain_keys.get(plain_form(as_text(v)), -1) for v in values])

        is_silent, is_failure, keys = is_among(["", *self.abstain]), is_among(FAILURES), plain
        if self.loss.rule != "plain":
            pairs = zip(texts, (is_silent | is_failure).tolist(), strict=True)
            keys = _numbered((None if skip else self._form(t) for t, skip in pairs), self.own_keys)
            is_failure = (keys == self.own_keys.get(None, -1)) & ~is_silent
        is_doubtful = is_among(DOUBTFUL - {-1})
        common = largest(counts.astype(float), 200)
        is_doubtful[[at for at in common if is_excuse(texts[at].casefold()[:100])]] = True
        doubtful, notes = np.flatnonzero(is_doubtful & ~is_silent & ~is_failure & (counts > 0)), []
        if len(doubtful):
            notes.append(
                f"Read as answers: {listing(cells[doubtful], 4)}, in "
                f"{counted(int(counts[doubtful].sum()), 'cell')}. If they mean no answer, give "
                "them as `abstain`."
            )
        values = np.empty(len(cells), ANSWER)
        values["key"], values["spelling"] = keys, first + np.arange(len(cells))
        return reading.ParsedValues(values, keys, is_silent, is_failure, tuple(notes))

    def _form(self, text: str) -> Hashable:
        if self.loss.function is None:
            return text
        try:
            hash(form := self.loss.function(text))
        except Exception as error:
            raise InputError(
                f"`equivalent` failed on {quoted(text)}: {error!r}. It must return a text, a "
                "number or a tuple for each answer, or None for one that is no answer."
            ) from error
        return form


def _numbered(forms: Iterable[Hashable], keys: dict[Hashable, int]) -> Ints:
    return np.array([keys.setdefault(form, len(keys)) for form in forms], np.intp)


@dataclass(frozen=True, eq=False)
class OpenModel(Model[ValuePanel, Codes]):
    """It holds no answer: its `drift_reference` only shows which votes were equal."""

    sources: NDArray[Any]
    loss: Mismatch
    weighing: Weighing
    drift_reference: ValuePanel
    method: str
    classes = objects([])

    @property
    def seen(self) -> ValuePanel:
        return self.drift_reference

    def decide(self, evidence: ValuePanel) -> Decisions[Codes]:
        """The likeliest candidate, as it was first spelt on its item. Ties go to the first vote."""
        candidates = Candidates(evidence)
        chances = self.weighing.chances(candidates)[candidates.of_vote]
        confidence = np.zeros(len(evidence))
        np.maximum.at(confidence, evidence.item, chances)
        is_best = chances >= confidence[evidence.item] * (1 - 1e-9)
        firsts = first_rows(np.where(is_best, evidence.item, -1), len(evidence))
        codes = np.append(evidence.values, np.array((-1, -1), ANSWER)).take(firsts)
        return Decisions(codes, confidence, 1 - confidence)

    def validate(self) -> None:
        check_stored(self.seen, self.sources, self.weighing.weights, self.weighing.families)
        super().validate()


class _OpenTrainer(ValueTrainer):
    def __init__(self, task: "OpenTask", sample: FitSample[ValuePanel], settings: Settings) -> None:
        super().__init__(task, sample, settings)
        self.loss, self.sources = task.loss, fit_sources(self.seen) if self.uses_gold else None

    def fit(self, known: ValuePanel, answers: Codes) -> OpenModel:
        names = self.task.votes.sources
        if self.sources is None:
            weighing = Weighing(np.ones(len(names)), np.arange(len(names)), discount=0)
        elif len(known):
            weighing = fit_weighing(self.sources, known, answers["key"])
        else:
            weighing = self.sources.weighing
        return OpenModel(names, self.loss, weighing, self.drift_reference, self.method)


@dataclass(frozen=True, eq=False)
class OpenTask(ValueTask):
    """Its codes are records of the type `ANSWER`. An item without votes gets -1 in both fields."""

    loss: Mismatch
    model_type = OpenModel

    @classmethod
    def read(cls, request: Request, *, is_labels: bool = False) -> Self | None:
        if (loss := mismatch_of(request)) is None:
            return None
        parser = AnswerParser(loss, request)
        raw = reading.load_cells(request, parser, is_labels=is_labels)
        return cls(reading.parse_votes(raw, parser, request), loss)

    @classmethod
    def read_labels(cls, request: Request) -> Self | None:
        return cls.read(request, is_labels=True)

    @classmethod
    def read_for(cls, model: OpenModel, request: Request) -> tuple[Self, Model]:
        loss = mismatch_of(replace(request, loss=model.loss))
        assert loss is not None
        parser = AnswerParser(loss, request)
        raw = reading.load_cells(request, parser, sources=model.sources.tolist())
        raw = reading.in_terms_of(raw, model.sources, request)
        return cls(reading.parse_votes(raw, parser, request), loss), model

    @property
    def extras(self) -> frozenset[str]:
        return super().extras | {"router"}

    @property
    def kind(self) -> str:
        return "open answers"

    def traits(self, panel: ValuePanel) -> tuple[list[str], Ints, dict[str, NDArray[np.bool_]]]:
        candidates = Candidates(panel)
        # Ties go by who voted, since the keys depend on the order of the table.
        firsts = first_rows(candidates.of_vote, len(candidates.item))
        order = np.lexsort((firsts, -np.bincount(candidates.of_vote), candidates.item))
        ranks = order.argsort() - candidates.item.searchsorted(candidates.item)
        n_different = candidates.by_item(np.ones(len(ranks)))
        cuts = np.unique(np.quantile(n_different, [0.15, 0.5, 0.85], method="lower"))
        traits = {f"over {counted(int(n), 'answer')} are given": n_different > n for n in cuts}
        return _RANKS, np.minimum(ranks, len(_RANKS) - 1)[candidates.of_vote], traits

    def ratings(self) -> tuple[Ints, Ints, Ints, NDArray[Any]]:
        panel = self.evidence
        _, firsts, codes = np.unique(panel.values["key"], return_index=True, return_inverse=True)
        return panel.item, panel.voters, codes, self.texts(panel.values[firsts]).astype(object)

    def trainer(self, sample: FitSample[ValuePanel], settings: Settings) -> _OpenTrainer:
        return _OpenTrainer(self, sample, settings)

    def losses(self, codes: Codes, answers: Codes) -> Floats:
        return self.loss(codes["key"], answers["key"])

    @property
    def is_two_valued(self) -> bool:
        return True

    def texts(self, codes: Codes) -> NDArray[Any]:
        spellings = codes["spelling"]
        if spellings.min(initial=0) >= 0:
            return self.votes.cells[spellings]
        return np.append(self.votes.cells, objects([None]))[spellings]

    @property
    def instructions(self) -> str:
        return "the right answer, written as the sources write theirs"

    def notes(
        self, model: OpenModel, sample: FitSample[ValuePanel], is_certified: bool
    ) -> list[str]:
        notes, families = super().notes(model, sample, is_certified), model.weighing.families
        sizes = np.bincount(families)
        biggest = np.argsort(-sizes, kind="stable")[:4]
        related = [model.sources[families == one] for one in biggest if sizes[one] > 1]
        if related:
            notes.append(
                "Sources that share many wrong answers count for less where they agree: "
                f"{'; '.join(listing(members, 3) for members in related)}."
            )
        return notes


def mismatch_of(request: Request) -> Mismatch | None:
    """The loss, if the request is for open answers."""
    given, loss = request.equivalent, request.loss
    if not isinstance(loss, Mismatch):
        if not isinstance(request.classes, str) or request.classes != "open":
            if given is not None:
                remedies = {"If each item has its own answers": {"classes": "open"}}
                raise InputError("`equivalent` is for open answers. Leave it out.", remedies)
            return None
        is_plain = loss is None or isinstance(loss, ZeroOne) or str(loss) == "zero-one"
        if not is_plain or request.scale is not None:
            raise InputError("An open answer is right or wrong. Leave out `loss` and `scale`.")
        loss = Mismatch()
    if callable(given):
        return Mismatch("own", given)
    if given not in (None, "plain", "exact"):
        raise InputError(f"`equivalent` is {given!r}. Give 'plain', 'exact' or a function.")
    if given is None and loss.rule == "own" and loss.function is None:
        raise InputError(
            "The model was fitted with a function as `equivalent`, which its file cannot hold. "
            "In Python, give it again with model.set_params(equivalent=function), or to a "
            "router's `label` as `equivalent`."
        )
    return loss if given is None else Mismatch(given)

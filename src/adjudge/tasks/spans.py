"""Spans: each item's answer is the typed entities in its text, or among its tokens."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adjudge.audit import ClassBounds
from adjudge.audit.classes import clustered_lower_limit
from adjudge.errors import InputError
from adjudge.io import conll, span_files
from adjudge.io.atomic import PathLike
from adjudge.losses import Chain, Loss
from adjudge.losses.base import Floats, Ints
from adjudge.losses.batches import rows_of, split, starts_of, totals
from adjudge.tasks.base import Columns, Model
from adjudge.tasks.outputs.panel import Outputs, Panel
from adjudge.tasks.outputs.spans import as_tags, bio_names, matched, unpacked
from adjudge.tasks.parsing.kinds import Kind, kind_of
from adjudge.tasks.parsing.shown import ShownForm
from adjudge.tasks.parsing.spans import SpanVotes, load_spans
from adjudge.tasks.sample import FitSample
from adjudge.tasks.structured import StructuredTask
from adjudge.votes.column import NESTED, Column, as_values
from adjudge.votes.wording import counted, listing


@dataclass(frozen=True, eq=False)
class SpanTask(StructuredTask):
    """An item counts only if its label or its truth has an entity, so silence earns nothing."""

    votes: SpanVotes
    load = staticmethod(load_spans)
    measure = "mean entity error (1 − F1)"
    has_exact_class_bounds = False

    @classmethod
    def takes(cls, loss: Loss) -> bool:
        return kind_of(loss) is Kind.SPANS

    @property
    def kind(self) -> str:
        return "spans"

    def weights(self, codes: Outputs, losses: Floats) -> Floats:
        return np.where(codes.lengths > 0, 1, losses)

    def source_ratios(self, votes: Outputs, labels: Outputs) -> dict[str, tuple[Ints, Ints]]:
        hits = totals(matched(votes, labels), votes.lengths).astype(np.intp)
        return {"precision": (hits, votes.lengths), "recall": (hits, labels.lengths)}

    def count_labels(self, codes: Outputs) -> Ints:
        k = max(len(self.label_names), 1)
        return np.bincount(np.unique(codes.keys(k)) % k, minlength=len(self.label_names))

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
        """An item may hide any number of entities, so these limits can only be estimates."""
        is_right, found = matched(codes, answers), np.empty((2, 2, len(which)))
        for place, code in enumerate(which):
            hits = totals(is_right & (codes.codes == code), codes.lengths)
            for row, side in enumerate((codes, answers)):
                spans = totals(side.codes == code, side.lengths)
                found[row, :, place] = clustered_lower_limit(hits, spans, confidence)
        (precision, precision_low), (recall, recall_low) = found
        return ClassBounds(precision, precision_low, recall, recall_low, confidence)

    def ratings(self) -> tuple[Ints, Ints, Ints, NDArray[Any]]:
        """Each token's type, or each character's; all that lies outside the spans is O."""
        panel, (starts, ends), votes = self.evidence, unpacked(self.evidence.votes), self.votes
        if (lengths := votes.n_tokens) is None:
            lengths = np.array([len(text) for text in self._texts()], np.intp)
        tags = as_tags(panel.votes, starts, ends, lengths[panel.item])
        names = np.array(["O", *votes.form.names], object)
        return rows_of(lengths, panel.item), panel.voters[tags.owner], (tags.codes + 1) // 2, names

    @property
    def instructions(self) -> str:
        types = self.votes.form.names
        if self._has_token_rows:
            return f"a tag for each token, out of {listing(bio_names(types), 11)}"
        if self.votes.n_tokens is not None:
            return f"the item's tags, separated by spaces, out of {listing(bio_names(types), 11)}"
        return f"the entities as 'TYPE: words; TYPE: words' ({listing(types, 10)}), or else 'none'"

    def labels(self, codes: Outputs) -> NDArray[Any]:
        if self.votes.n_tokens is None:
            return super().labels(codes)
        return self._tagged.labels(self._tags(codes))

    def brief(self, codes: Outputs, row: int) -> list[Any]:
        text = None if self.votes.texts is None else self.votes.texts[row]
        tokens = self.shown_cells(np.array([row])).get("token") if self._has_token_rows else None

        def words(start: int, end: int) -> str:
            if tokens is not None:
                return " ".join(map(str, tokens[start:end]))
            is_shown = isinstance(text, str) and "text" in map(str.lower, self.shown)
            return str(text)[start:end] if is_shown else f"{start}–{end}"

        return [
            "; ".join(f"{name}: {words(start, end)}" for start, end, name in spans) or "none"
            for spans in self.votes.form.lists(codes)
        ]

    def label_columns(self, codes: Outputs, *, for_file: bool) -> dict[str, NDArray[Any] | Column]:
        if self.votes.n_tokens is None:
            return super().label_columns(codes, for_file=for_file)
        return self._tagged.label_columns(self._tags(codes), for_file=for_file)

    def writer(
        self, path: PathLike, wanted: str | None
    ) -> Callable[[Outputs, Columns], Iterator[str]] | None:
        are_tags = self.votes.n_tokens is not None
        form = span_files.span_format(path, wanted, self.votes.tool, are_tags=are_tags)
        if form == "conll" and not are_tags:
            raise InputError(
                "CoNLL needs tokens, and these spans count characters. Write .json for Label "
                "Studio, or .jsonl for Prodigy or doccano."
            )

        def lines(codes: Outputs, table: Columns) -> Iterator[str]:
            if form == "conll":
                return conll.conll_lines(zip(self._tokens(), self.labels(codes), strict=True))
            assert form is not None
            return span_files.tool_lines(form, self.votes.tool, self._records(codes, table))

        return None if form is None else lines

    def notes(self, model: Model, sample: FitSample[Panel], is_certified: bool) -> list[str]:
        notes = super().notes(model, sample, is_certified)
        if is_certified:
            notes.append(
                "An entity is right if its ends and its type are. The error is a mean over the "
                "items with an entity in their label or in truth, so empty items earn nothing."
            )
        n_alone = int(np.count_nonzero(self.evidence.sizes == 1))
        if n_alone and self.evidence.n_sources > 1:
            notes.append(f"Only one source voted on {counted(n_alone, 'item')}.")
        return notes

    @property
    def _tagged(self) -> StructuredTask:
        """The task whose labels are these spans as BIO tags."""
        form = ShownForm(Kind.SEQUENCE, bio_names(self.votes.form.names))
        return StructuredTask(replace(self.votes, form=form), Chain())

    def _tags(self, codes: Outputs) -> Outputs:
        assert self.votes.n_tokens is not None
        return as_tags(codes, *unpacked(codes), self.votes.n_tokens)

    def _tokens(self) -> list[NDArray[Any]]:
        details, lengths = self.votes.details, self.votes.n_tokens
        if self.votes.lengths is not None and "token" in details:
            return split(details["token"], self.votes.lengths)
        sizes = [len(one) if isinstance(one, NESTED) else -1 for one in details.get("tokens", ())]
        if not np.array_equal(sizes, np.asarray(lengths)):
            raise InputError(
                "That format needs the words. Give a row per token with the column 'token', or a "
                "column 'tokens' whose lists are as long as those of tags."
            )
        return list(details["tokens"])

    def _texts(self) -> list[str]:
        texts = [None] if self.votes.texts is None else self.votes.texts.tolist()
        if not all(isinstance(text, str) for text in texts):
            raise InputError("That needs the text of every item. Give the votes a column 'text'.")
        return texts  # type: ignore[return-value]

    def _records(self, codes: Outputs, table: Columns) -> Iterator[tuple[dict[str, Any], Any]]:
        """Each item's fields and spans. Tokens become a text with a space between each two."""
        lists, lengths = self.votes.form.lists(codes), self.votes.lengths
        if self.votes.n_tokens is None:
            texts = self._texts()
            table = {n: c for n, c in table.items() if n.lower() not in ("label", "text")}
        else:
            sentences = [list(map(str, tokens)) for tokens in self._tokens()]
            texts = list(map(" ".join, sentences))
            rows = slice(None) if lengths is None else starts_of(lengths)
            edges = (np.cumsum([0, *(len(t) + 1 for t in one)]).tolist() for one in sentences)
            lists = [
                [(at[start], at[end] - 1, name) for start, end, name in spans]
                for spans, at in zip(lists, edges, strict=True)
            ]
            kept = ("item", "confidence", "origin", "accepted", "covered")
            table = {name: table[name][rows] for name in kept if name in table}
        for text, spans, *cells in zip(texts, lists, *map(as_values, table.values()), strict=True):
            # A blank is left out, and so is NaN, which JSON lacks.
            fields = {n: c for n, c in zip(table, cells, strict=True) if c is not None and c == c}
            yield {**fields, "text": text}, spans

"""From what is declared, and from exact conventions, to the `Schema` of a table of votes.

Where two columns could fill a role, the table is refused, and the error offers the call for each
reading. A column is ruled out only by its name, or where the rows show that it cannot fill it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from adjudge.errors import InputError
from adjudge.votes import names, roles
from adjudge.votes.column import Column, as_values, is_constant_within, is_unique
from adjudge.votes.ids import joint_ids
from adjudge.votes.nested import PLACE
from adjudge.votes.options import ReadOptions, as_list
from adjudge.votes.raw_table import RawTable
from adjudge.votes.replies import ReplyParser
from adjudge.votes.roles import declared
from adjudge.votes.schema import CLASSES, AnswerFormat, Schema
from adjudge.votes.sharing import LabelCounts, TableLabels, is_free_text, on_other_scales
from adjudge.votes.spelling import as_number, class_key, class_keys
from adjudge.votes.wording import NO_CLASSES, SETS_HINT, counted, listing, quoted

NAME_THEM = (
    "With a column per source, name those columns in `sources`. With a row per vote, name the "
    "`item`, `source` and `label` columns."
)
_MOST_JUDGES = 50  # a crowd has more sources, and one form that gives them all one scale


@dataclass(frozen=True)
class Context:
    """What is known of a table of votes from outside it.

    Attributes:
        form: The kind of answer.
        classes: The declared classes.
        gold: The declared column of known answers.
        answers: The keys of the labels in any gold from elsewhere.
        gold_columns: The columns of that gold. An id that both tables have identifies the items.
        has_gold: Whether there is gold from elsewhere.
        withheld: Columns that are no source, because the gold was cut from them.
        of_item: Columns that are declared to describe the item, such as the graded system.
        sources: The sources of a fitted model, which vote wherever a wide table has them.
    """

    form: AnswerFormat = CLASSES
    classes: Sequence[Any] = ()
    gold: Any = None
    answers: Collection[Hashable] = ()
    gold_columns: Collection[Any] = ()
    has_gold: bool = False
    withheld: Collection[Any] = ()
    of_item: Sequence[Any] = ()
    sources: Collection[Any] = ()


def resolve_schema(table: RawTable, options: ReadOptions, context: Context) -> Schema:
    """The role of each column in a table of votes, or in a sample of its rows."""
    if not len(table):
        raise InputError(f"There are no rows in {table.origin}. Give at least one item.")
    item, sources = (tuple(declared(table, options, role)) for role in ("item", "sources"))
    source, label = (next(iter(declared(table, options, r)), None) for r in ("source", "label"))
    if sources and (source is not None or label is not None):
        raise InputError(f"`sources` cannot be given with `source` or `label`. {NAME_THEM}")
    taken, form = (*item, *sources, source, label), context.form
    gold = roles.gold_column(table, context.gold, taken, form)
    purpose = next(iter(table.named(["purpose"])), None) if gold is not None else None
    if purpose is not None and not {"learn", "audit"} & class_keys(table[purpose].distinct[:100]):
        purpose = None
    design = () if purpose is None else tuple(table.named(names.DESIGN))
    free = [name for name in table.columns if name not in {*taken, gold, purpose, *design, PLACE}]
    schema = Schema(
        item,
        sources,
        source,
        label,
        place=PLACE if PLACE in table.columns and source != PLACE else None,
        qualifier=form.qualifier(table, free),
        gold=gold,
        purpose=purpose,
        design=design,
        parse=ReplyParser.of(options.get("parse")),
        item_is_inferred=not item,
        spans_rows=form.spans_rows,
    )
    own = [] if gold is None else as_values(table[gold].sample().distinct)
    answers = {*context.answers, *(key for cell in own for key in form.keys_in(cell))}
    abstain = class_keys(as_list(options.get("abstain")))
    labels = TableLabels(table, form, schema.parse, class_keys(context.classes), answers, abstain)
    free = [name for name in free if name != schema.qualifier]
    schema = _Resolver(table, options, context, labels, free).resolve(schema)
    if schema.parse and not schema.parts:
        schema.parse.check([table[name] for name in schema.voting], table.origin)
    return schema


@dataclass(frozen=True, eq=False)
class _Resolver:
    """`free` are the columns to which no option gives a role."""

    table: RawTable
    options: ReadOptions
    context: Context
    labels: TableLabels
    free: list[Any]

    def resolve(self, schema: Schema) -> Schema:
        may_be_long = schema.source is not None or self._voters or self.table.file_column
        if may_be_long and not schema.sources:
            item = schema.item or self._completed(self._repeating_item(), schema.source)
            source = self._source(item, schema.label) if schema.source is None else schema.source
            if source is not None:
                return self._long(replace(schema, item=item, source=source))
        return self._wide(replace(schema, item=schema.item or self._completed(self._unique_item())))

    def _named(self, keys: Iterable[str]) -> list[Any]:
        return [name for name in self.table.named(keys) if name in self.free]

    def _ids(self, item: Sequence[Any]) -> Column:
        return joint_ids([self.table[name] for name in item])

    @property
    def _voters(self) -> list[Any]:
        named = self._named((*names.SOURCE, *names.SOURCE_OR_SYSTEM))
        return [name for name in named if name not in self.context.of_item]

    @property
    def _id_tiers(self) -> list[list[Any]]:
        own, named, suffixed = roles.id_columns(self.table, self.free)
        in_gold = {names.name_key(name) for name in self.context.gold_columns}
        shared = [name for name in (*named, *suffixed) if names.name_key(name) in in_gold]
        return [own, shared, named, suffixed]

    def _unique_item(self) -> tuple[Any, ...]:
        """The id of a table that should have a row per item."""
        table = self.table
        ids = list(dict.fromkeys(name for tier in self._id_tiers for name in tier))
        if whole := roles.id_of_parts(table, self.free, self.context.form):
            return whole
        if table.levels and not set(table.levels) & set(ids):
            return table.levels
        # Each id without repeats tells the rows apart, so all of them give the same items.
        found = [name for name in ids if is_unique(table[name])]
        found += roles.first_column_of_ids(table, self.free, self.labels) if not found else []
        if not found and len(table.levels) > 1:
            return table.levels
        # An id that repeats is still the id, unless it is the name of the whole job.
        found += [name for name in ids if len(table[name].distinct) > 1]
        found += [name for name in self._named(names.ROW_NUMBERS) if is_unique(table[name])]
        return tuple(found[:1])

    def _repeating_item(self) -> tuple[Any, ...]:
        """The id of a table that may have a row per vote."""
        table, tiers = self.table, self._id_tiers
        if whole := roles.id_of_parts(table, self.free, self.context.form):
            return whole
        ids = [name for tier in tiers for name in tier]
        content = [] if ids else self._first_in_each_file() or self._named(names.CONTENT)[:1]
        for tier in (*tiers, content, self._named(names.ROW_NUMBERS)):
            # An id that never repeats numbers the votes, and one that never changes names the job.
            found = [n for n in tier if len(table[n].distinct) > 1 and not is_unique(table[n])]
            for finest in found:
                others = (table[name] for name in found if name != finest)
                if all(is_constant_within(other, table[finest]) for other in others):
                    return (finest,)
            if found:
                raise InputError(
                    f"{listing(found)} could each identify the items of {table.origin}. Name one "
                    "of them as `item`, or all that it takes.",
                    {"If it takes them all": {"item": found}}
                    | {f"If it is {quoted(name)}": {"item": name} for name in found},
                )
        return tuple([*ids, *content][:1])

    def _first_in_each_file(self) -> list[Any]:
        """Among several files, the first column, if no file repeats a value in it."""
        file, first = self.table.file_column, next(iter(self.table.columns))
        is_free = file is not None and first in self.free and not names.is_metadata(first)
        return [first] if is_free and is_unique(self._ids([first, file])) else []

    def _completed(self, item: tuple[Any, ...], *others: Any) -> tuple[Any, ...]:
        """A declared column of the item that differs between the rows of one id is part of it."""
        for name in self.context.of_item if item else ():
            if name not in others and not is_constant_within(self.table[name], self._ids(item)):
                item = (*item, name)
        return item

    def _source(self, item: tuple[Any, ...], label: Any) -> Any:
        """The column that says who voted, or None where the table is wide."""
        table, voters, file = self.table, self._voters, self.table.file_column
        rest = [name for name in self.free if name not in (*item, *table.aside)]
        panel = self.labels.sources(rest).plain if label is None else []
        has_label = label is not None or self._named((*names.LABEL, *self.context.form.label_names))
        if not item or is_unique(ids := self._ids(item)):
            if len(panel) > 1 or not has_label:
                return None
            return next(iter(voters), file)
        # Whoever voted differs between the rows of an item, and is not one of the votes.
        varying = [name for name in voters if not is_constant_within(table[name], ids)]
        if len(panel) > 1:
            varying = [name for name in varying if name not in panel]
        if file is not None:  # a column that gives two files the same source is about the runs
            pairs = {name: self._ids([*item, name]) for name in varying}
            varying = [name for name in varying if is_constant_within(table[file], pairs[name])]
        judges = [name for name in varying if names.name_key(name) in names.SOURCE] or varying
        # Beside a column that names the judge, a "model" that differs may be the graded one.
        named = [n for n in voters if names.name_key(n) in set(names.SOURCE) - {"source"}]
        if judges and named and judges[0] not in named and names.name_key(judges[0]) != "source":
            graded = {"item": [*item, judges[0]], "source": named[0]}
            raise InputError(
                f"{quoted(judges[0])} in {table.origin} could say who voted, or whose output "
                f"{quoted(named[0])} judged. Name the `source`, and all the columns of the `item`.",
                {"If it was judged": graded, "If it voted": {"source": judges[0]}},
            )
        if not judges:
            return None if len(panel) > 1 and not has_label else file or voters[0]
        # The id and the name of the same judges are one column.
        others = [n for n in judges[1:] if not is_constant_within(table[n], table[judges[0]])]
        return roles.one_of([judges[0], *others], "source", "who voted", table)

    def _long(self, schema: Schema) -> Schema:
        table, context, item, source = self.table, self.context, schema.item, schema.source
        if not item:
            raise InputError(
                f"There seems to be a row per vote in {table.origin}, but no column says which "
                f"item each is for. Its columns are {listing(table.columns, 12)}. {NAME_THEM}"
            )
        free = [name for name in self.free if name not in (*item, source)]
        if schema.label is None and self.options.get("question") is not None:
            schema = replace(schema, label=table.find(self.options["question"]))
        if schema.label is None:
            schema = self._with_label(schema, free)
        details = tuple(name for name in free if name not in (schema.label, *schema.parts))
        who = "each file's name" if source == table.file_column else quoted(source)
        note = (
            f"Read a row per vote: the item from {listing(item)}, the source from {who} and the "
            f"vote from {listing(schema.parts or [schema.label], 8)}."
        )
        if schema.place is not None and not is_unique(self._ids([*item, source])):
            note += " Each place in a list is a source; to merge them, set `repeats` to 'average'."
        if context.form is CLASSES and not (context.classes or schema.parse):
            self._refuse_other_scales(source, schema.label)
        question = self._question(details, schema.label)
        return replace(schema, question=question, details=details, notes=(note,))

    def _with_label(self, schema: Schema, free: list[Any]) -> Schema:
        table, context = self.table, self.context
        no_votes = (*table.aside, *self._voters, *self._named(names.QUESTION), *context.of_item)
        free = [name for name in free if name not in no_votes]
        if parts := roles.label_parts(table, free, context.form):
            return replace(schema, label=roles.GATHERED, parts=parts)
        if not (found := roles.label_columns(table, free, self.labels)):
            raise InputError(
                f"It is unclear which column of {table.origin} holds the votes. Name one of "
                f"{listing(free or table.columns, 12, 'or')} as `label`, and give `parse` if it "
                "holds whole replies."
            )
        label = self._only_label(found, self._ids(schema.item))
        self._refuse_answer_key(label, free, schema)
        return replace(schema, label=label)

    def _only_label(self, found: list[Any], ids: Column | None = None) -> Any:
        """The one column of votes. A nested path is only ever offered, never chosen."""
        if len(found) == 1 and found[0] in self.table.columns:
            return found[0]
        keys = [name for name in found if name in self.table.columns and names.may_be_gold(name)]
        keys = [name for name in keys if ids is None or is_constant_within(self.table[name], ids)]
        may_be_gold = keys and not self.context.has_gold and self.context.gold is None
        remedies: dict[str, dict[str, Any]] = {}
        for name in found[: roles.MOST_REMEDIES]:
            case = f"If the votes are {quoted(name)}"
            if may_be_gold and name not in keys:
                both = f"{case}, and {quoted(keys[0])} holds known answers"
                remedies[both] = {"label": name, "gold": keys[0]}
            remedies[case] = {"label": name}
        raise InputError(
            f"It is unclear which column of {self.table.origin} holds the votes. Name "
            f"{listing(found, 8, 'or')} as `label`; if each is a source, list the `sources`.",
            remedies,
        )

    def _refuse_answer_key(self, label: Any, free: list[Any], schema: Schema) -> None:
        """The sources never differ in this column, though each wrote its own reply beside it."""
        table, ids = self.table, self._ids(schema.item)
        if is_unique(ids) or not is_constant_within(table[label], ids):
            return

        def may_hide_a_vote(name: Any) -> bool:
            return names.is_confidence(name) or is_free_text(table[name], prose_only=True)

        replies = [
            name
            for name in free
            if (not names.is_metadata(name) or may_hide_a_vote(name))
            and not is_constant_within(table[name], ids)
            and is_constant_within(table[name], self._ids([*schema.item, schema.source]))
        ]
        if replies:
            raise InputError(
                f"All the sources in {table.origin} have the same {quoted(label)} for each item, "
                f"so it may be the answer key, and the votes may be in {listing(replies, 3, 'or')}"
                ". Name the column of votes as `label`, and give `parse` if it holds replies.",
                {
                    f"If the votes are {quoted(replies[0])}": {"label": replies[0]},
                    "If the sources do all agree": {"label": label},
                },
            )

    def _refuse_other_scales(self, source: Any, label: Any) -> None:
        """As in a wide table, numbers far above the other judges' are no further classes."""
        table, by_source = self.table, defaultdict[Any, LabelCounts](Counter)
        if len(table[source].distinct) > _MOST_JUDGES or table[label].is_nested:
            return
        pairs = zip(
            *(as_values(table[name].sample().cells) for name in (source, label)), strict=True
        )
        for (who, value), count in Counter(pairs).items():
            if (number := as_number(value)) is not None:
                by_source[who][number] += count
        busy = {who: counts for who, counts in by_source.items() if counts.total() >= 20}
        if wider := on_other_scales(busy, {*self.labels.answers}):
            raise InputError(
                f"The source {quoted(wider[0])} in {table.origin} is on another scale than the "
                "others. Put them on one scale, or list the `classes`.",
                {"If the votes are numbers on any scales": {"loss": "absolute"}},
            )

    def _question(self, details: Collection[Any], label: Any) -> tuple[Any, Any] | None:
        """The column and value that pick the declared question."""
        table, wanted = self.table, self.options.get("question")
        if wanted is None or table.find(wanted) == label:
            return None
        for name in (name for name in table.named(names.QUESTION) if name in details):
            if class_key(wanted) in class_keys(as_values(table[name].distinct)):
                return name, wanted
        raise InputError(
            f"`question` is {quoted(wanted)}, but {table.origin} has no such question or column."
        )

    def _wide(self, schema: Schema) -> Schema:
        table, context = self.table, self.context
        free = [name for name in self.free if name not in schema.item]
        named = schema.sources or (() if schema.label is None else (schema.label,))
        no_votes = (*table.levels, *table.aside, *context.withheld, *context.of_item)
        if not named and not context.form.has_votes:
            return replace(schema, details=tuple(free))
        sources = named or tuple(self._sources([n for n in free if n not in no_votes], schema))
        if schema.item_is_inferred and self._is_group(schema.item, sources):
            schema, free = replace(schema, item=()), self.free
        details = tuple(name for name in free if name not in sources)
        notes = [f"Read {counted(len(sources), 'column')} of votes: {listing(sources, 8)}."]
        expected = (table.file_column, *context.withheld, *context.of_item)
        unread = [
            n for n in details if names.name_key(n) not in names.UNNAMED and n not in expected
        ]
        if unread and not named:
            notes.append(
                f"Not read as votes: {listing(unread, 8)}. To change that, list the `sources`."
            )
        return replace(schema, sources=sources, label=None, details=details, notes=tuple(notes))

    def _is_group(self, item: tuple[Any, ...], sources: Sequence[Any]) -> bool:
        """Whether an id such as "task" or "query_id" repeats because it names a group of items.

        It does if a source votes in several of its rows, unless the gold goes by it.
        """
        own, shared, named, _ = self._id_tiers
        plain = [*own, *shared, *(name for name in named if names.name_key(name) != "task")]
        if len(item) != 1 or item[0] in plain or len(sources) < 2:
            return False
        if roles.id_of_parts(self.table, self.free, self.context.form) or item == self.table.levels:
            return False
        ids = self.table[item[0]]
        filled = (ids.take(np.flatnonzero(self.table[name].codes >= 0)) for name in sources)
        return not is_unique(ids) and any(len(some) and not is_unique(some) for some in filled)

    def _sources(self, candidates: list[Any], schema: Schema) -> list[Any]:
        table, context = self.table, self.context
        candidates = [n for n in candidates if names.name_key(n) not in context.form.text_names]
        found = self.labels.sources(candidates)
        plain, doubtful = found.plain, found.doubtful
        fitted = {names.name_key(name) for name in context.sources}
        if known := [name for name in candidates if names.name_key(name) in fitted]:
            return [name for name in candidates if name in known or name in plain]
        known_parts = [*schema.item, *context.of_item]
        if not schema.spans_rows and not (known_parts and is_unique(self._ids(known_parts))):
            rest = [n for n in candidates if len(plain) == 1 and not names.is_metadata(n)][:2]
            voters = list(dict.fromkeys([*plain, *doubtful, *rest]))
            _refuse_rows_per_vote(table, schema.item or self.free[:4], voters, plain)
        if doubtful:
            both = [name for name in candidates if name in plain or name in doubtful]
            raise InputError(
                f"It is unclear which columns of {table.origin} hold the votes: "
                f"{quoted(doubtful[0])} {found.reason} {listing(plain, 3)}. {NAME_THEM}",
                {
                    f"If the votes are in {listing(plain, 3)}": {"sources": plain},
                    f"If they are in {listing(doubtful, 3)} too": {"sources": both},
                },
            )
        if len(plain) < 2 and (paths := roles.label_paths(table, candidates, names.LABEL)):
            return [self._only_label([*paths, *plain])]
        if not plain:
            heads = (cell for name in candidates for cell in table[name].take(slice(20)).distinct)
            has_sets = any(isinstance(cell, tuple) or ";" in str(cell) for cell in heads)
            raise InputError(
                f"No column of {table.origin} holds votes: {listing(table.columns, 10)} look like "
                f"ids, text or measurements. {NAME_THEM} For whole replies, give `parse`."
                + (f" {SETS_HINT}" if has_sets and context.form is CLASSES else ""),
                NO_CLASSES if context.form is CLASSES and not has_sets else None,
            )
        keys = [name for name in plain if names.may_be_gold(name)]
        are_raters = len(keys) > 1 and all(names.name_key(n).startswith("human") for n in keys)
        has_gold_column = schema.gold is not None or context.withheld
        if keys and len(plain) > 1 and not (are_raters or has_gold_column):
            others = {"sources": [name for name in plain if name not in keys]}
            raise InputError(
                f"{quoted(keys[0])} in {table.origin} could be a source or the known answers. "
                "Name it as `gold`, or list the `sources`, with or without it.",
                {
                    "If it holds known answers": others if context.has_gold else {"gold": keys[0]},
                    "If it is a source": {"sources": plain},
                },
            )
        return plain


def is_item_and_source(ids: list[int], voters: list[int]) -> bool:
    """Numbered workers look like votes; but a worker never repeats within an item, as votes do."""
    n_different = max(len(set(ids)), len(set(voters)))
    repeats = len(ids) >= 12 and min(*ids, *voters) >= 0 and 3 * n_different <= 2 * len(ids)
    return repeats and len(set(zip(ids, voters, strict=True))) == len(ids)


def _refuse_rows_per_vote(
    table: RawTable, items: Sequence[Any], sources: Sequence[Any], plain: Sequence[Any]
) -> None:
    """`sources` might say who voted, and the `plain` columns look like votes."""
    if len(sources) > 3:
        return
    heads = {name: table[name].take(slice(2_000)).codes.tolist() for name in {*items, *sources}}
    for item, source in product(items, sources):
        if is_item_and_source(heads[item], heads[source]):
            rest = [name for name in (*sources, *table.columns) if name not in (item, source)]
            raise InputError(
                f"It looks as if {table.origin} has a row per vote, with {quoted(item)} for the "
                f"item and {quoted(source)} for who voted. {NAME_THEM}",
                {
                    "If so": {"item": item, "source": source, "label": next(iter(rest), None)},
                    "If not": {"sources": list(plain)},
                },
            )

"""The arguments that commands share, declared once."""

import csv
import inspect
import io
import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from adjudge.errors import InputError

Command = Callable[..., None]

VotesPath = Annotated[
    list[Path],
    Argument(metavar="VOTES", help="One or more files of votes, a folder or a zip."),
]
Confidence = Annotated[float, Option(help="The confidence level of the bounds.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a summary.")]
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the table to a .csv, .tsv, .parquet, .jsonl or .xlsx file."),
]
Overwrite = Annotated[
    bool,
    Option(
        "--overwrite", help="Also replace files that adjudge did not write, or that were edited."
    ),
]
FailAbove = Annotated[
    float | None, Option(metavar="LIMIT", help="Exit with code 3 unless the bound is at most this.")
]
Format = Annotated[
    str | None,
    Option(metavar="NAME", help="The format for spans: label-studio, prodigy, doccano or conll."),
]
Proba = Annotated[bool, Option("--proba", help="Add each class's probability to --out.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write a report as one .html page.")]


def _text(help: str, metavar: str) -> Any:
    return Annotated[str | None, Option(help=help, metavar=metavar)]


def _texts(help: str, metavar: str) -> Any:
    return Annotated[list[str] | None, Option(help=help, metavar=metavar)]


def _two(kind: Any, help: str, metavar: str) -> Any:
    return Annotated[tuple[kind, kind] | None, Option(help=help, metavar=metavar)]


def _switch(flag: str, help: str) -> Any:
    return Annotated[bool | None, Option(flag, help=help)]


_COSTS = _text(
    "The cost of missing a class, such as harmful=10, where other mistakes cost 1. Or a "
    "file with a row for each true class and a column for each decision.",
    "CLASS=N|FILE",
)
_EQUIVALENT = _text("For open answers, 'exact' keeps all spellings apart.", "HOW")
_GROUPS: dict[str, dict[str, Any]] = {
    "gold": {
        "gold": _texts(
            "The known answers: a file (repeat for more), or a column of the votes.", "FILE"
        )
    },
    "method": {
        "method": _text(
            "auto (the default), majority, dawid-skene, pgmv, minimax or amcl.", "NAME"
        ),
        "class_balance": _text("Roughly how common each class is, such as spam=0.02.", "CLASS=N"),
        "intervals": _text("Known error rates (source, low, high), for minimax.", "FILE"),
        "certify": Annotated[
            bool, Option(help="Hold out some gold for a certificate, or learn from all of it.")
        ],
    },
    "confidence": {"confidence": Confidence},
    "anytime": {
        "anytime": Annotated[
            bool,
            Option(
                "--anytime",
                help="Use wider bounds that stay valid if you add answers and look again.",
            ),
        ]
    },
    "shuffled": {
        "shuffled": Annotated[
            bool,
            Option(
                "--shuffled",
                help="State that the rows are in random order, so the first rows may be the gold.",
            ),
        ]
    },
    "seed": {
        "seed": Annotated[int, Option(help="The random seed. Use the same one in every command.")]
    },
    "prices": {
        "prices": _text("What a vote from each source costs; by default 1.", "SOURCE=N,...")
    },
    "loss": {
        "costs": _COSTS,
        "loss": _text(
            "'absolute' or 'squared' for numbers, 'f1' or 'hamming' for sets, 'kendall' or "
            "'spearman' for rankings, 'chain' for token tags, 'span-f1' for entities. By default "
            "all mistakes cost the same.",
            "NAME",
        ),
    },
    "class_loss": {"costs": _COSTS, "loss": _text("'absolute' for ratings on a scale.", "NAME")},
    "curve_loss": {
        "costs": _COSTS,
        "loss": _text("'squared' for regression, or 'absolute' for ratings on a scale.", "NAME"),
    },
    "features": {
        "features": _text("Numbers that describe each item: .npy, or a table with ids.", "FILE"),
        "text": _text("Embed this column of text and use that as features.", "COLUMN"),
        "text_model": _text("The sentence-transformers model, or folder, for --text.", "NAME"),
    },
    "classes": {"classes": _texts("The classes in order, separated by commas; or 'open'.", "A,B")},
    "values": {
        "scale": _two(float, "For numbers, the lowest and the highest answer.", "LOW HIGH"),
        "equivalent": _EQUIVALENT,
    },
    "equivalent": {"equivalent": _EQUIVALENT},
    "by": {"by": _texts("The column of each item's system or group; repeat for more.", "COLUMN")},
    "paired": {"paired_on": _text("The column that names each item's prompt.", "COLUMN")},
    "evaluation": {
        "versus": _two(str, "For pairs, the two columns that name the systems.", "COLUMN COLUMN"),
        "slices": _text("A column that splits each system's items, such as a topic.", "COLUMN"),
        "scale": _two(float, "The lowest and the highest answer a human can give.", "LOW HIGH"),
        "positive": _texts("A class that counts as 1, where others count as 0.", "CLASS"),
        "points": _text("What each class is worth, such as good=1,fair=0.5,bad=0.", "CLASS=N"),
        "swapped": _texts(
            "A source that saw pairs in reverse order. TWIN is that judge in the usual order.",
            "SOURCE[=TWIN]",
        ),
        "lower_is_better": _switch("--lower-is-better", "Rank the lowest mean first."),
        "new_prompts": _switch(
            "--new-prompts", "Make the estimates about new prompts of the same kind."
        ),
    },
    "drawn": {
        "strata": _texts("The column by which the gold was stratified.", "COLUMN"),
        "chances": _text("The column with each item's probability of being checked.", "COLUMN"),
    },
    "reading": {
        "item": _texts("The column of item ids; repeat where it takes several.", "COLUMN"),
        "source": _text("With a row per vote, the column that says who voted.", "COLUMN"),
        "label": _text(
            "With a row per vote, the column of votes, or a path like runs[].verdict.", "COLUMN"
        ),
        "sources": _texts("With a column per source, the columns that hold votes.", "A,B"),
        "gold_label": _text("In a table of gold, the column of answers.", "COLUMN"),
        "question": _text("Which question to read, where there are several.", "NAME"),
        "parse": _text("A regular expression that takes the verdict from a reply.", "PATTERN"),
        "abstain": _texts("A value that means no vote; repeat for more.", "VALUE"),
        "unlisted": _text("'abstain' drops the votes that are not among --classes.", "HOW"),
        "repeats": _text("'average' merges a source's differing votes on an item.", "HOW"),
        "items": _text("A second table with the items' text and metadata.", "FILE"),
        "show": _texts("The columns that sheets and reports may show; by default, text.", "A,B"),
        "header": _texts("Names for the columns of a file without a header, or 'none'.", "A,B"),
        "sheet": _text("Which sheet of a workbook to read.", "NAME"),
        "encoding": _text("The text encoding, if not UTF-8, UTF-16 or Windows-1252.", "NAME"),
    },
}
_LISTS = {"classes", "sources", "show", "header"}  # with commas between, and quotes as in CSV
_DEFAULTS = {"certify": True, "confidence": 0.95, "anytime": False, "shuffled": False, "seed": 0}
_FLAGS = {name for group in _GROUPS.values() for name in group} - {"certify"}
_FLAGS |= {
    "overwrite",
    "port",
    "learn",
    "out",
    "max_error",
    "purpose",
    "n",
    "tolerance",
    "proba",
    "margin",
    "no_worse",
    "fail_above",
    "budget",
    "per_source",
    "format",
    "level",
}
# All that can change the labels, which the commands that start from them take alike.
LABELLING = (
    "gold",
    "loss",
    "classes",
    "values",
    "features",
    "method",
    "confidence",
    "anytime",
    "shuffled",
    "seed",
)


def shares(*groups: str) -> Callable[[Command], Command]:
    """Add groups of flags to a command, which gets them as the library's keywords in `shared`."""
    flags = {name: kind for group in groups for name, kind in _GROUPS[group].items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in flags}
            given = {name: value for name, value in values.items() if value != _DEFAULTS.get(name)}
            if len(arguments.get("votes") or ()) == 1:
                arguments["votes"] = arguments["votes"][0]
            command(**arguments, shared=_keywords(given))

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "shared"]
        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind
            )
            for name, kind in flags.items()
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
        return run

    return decorate


def _keywords(flags: dict[str, Any]) -> dict[str, Any]:
    for one, other in ("costs", "loss"), ("text", "features"):
        if one in flags and other in flags:
            raise InputError(f"`{one}` and `{other}` cannot go together. Leave one out.")
    if "text_model" in flags and "text" not in flags:
        raise InputError("`text_model` needs `text`. Name the column to embed.")
    for name in _LISTS & flags.keys():
        rows = csv.reader(flags[name], skipinitialspace=True)
        flags[name] = [part.strip() for row in rows for part in row]
    if flags.get("classes") == ["open"]:
        flags["classes"] = "open"
    if flags.get("header") == ["none"]:
        flags["header"] = False
    if "points" in flags:
        flags["points"] = _numbers_by_name(flags["points"], "points", "each class with its worth")
    if "class_balance" in flags:
        stated = flags["class_balance"]
        flags["class_balance"] = _numbers_by_name(stated, "class_balance", "shares", "spam=0.02")
    if "swapped" in flags:
        pairs = (given.partition("=") for given in flags["swapped"])
        flags["swapped"] = {source: twin or None for source, _, twin in pairs}
    if "costs" in flags:
        flags["loss"] = _costs(flags.pop("costs"))
    if "prices" in flags:
        wanted = "each source with its price"
        flags["prices"] = _numbers_by_name(flags["prices"], "prices", wanted, "small=1,large=12.5")
    if len(flags.get("gold", ())) == 1:  # the name of a column is taken only when it comes alone
        flags["gold"] = flags["gold"][0]
    if "text" in flags:
        from adjudge.io.features import Text

        flags["features"] = Text(flags.pop("text"), flags.pop("text_model", Text.model))
    return flags


def _costs(given: str) -> Path | dict[str, float]:
    """A file, or the costs of missing some classes.

    >>> _costs("spam=10, needs work=2.5")
    {'spam': 10.0, 'needs work': 2.5}
    """
    if os.path.exists(given) or not re.search(r"=|^[\d.,: ]+$", given):  # noqa: PTH110
        return Path(given)
    return _numbers_by_name(given, "costs", "a file, or each class with the cost of missing it")


def _numbers_by_name(
    given: str, option: str, wanted: str, example: str = "harmful=10,rude=2.5"
) -> dict[str, float]:
    pairs = [part.rpartition("=") for part in given.split(",")]
    with suppress(ValueError):
        if all(name for name, _, _ in pairs):
            return {name.strip(): float(cost) for name, _, cost in pairs}
    raise InputError(f"`{option}` is {given!r}. Give {wanted}, such as {example}.")


def check_proba(proba: bool, out: Path | None) -> None:
    if proba and not out:
        raise InputError("`proba` adds columns to the table of labels. Name its file with `out`.")


def files_read(votes: Path | list[Path], shared: dict[str, Any]) -> list[Any]:
    """Everything that an output must not replace."""
    from adjudge.io import paths_in

    return [*paths_in(votes, *map(shared.get, ("gold", "loss", "features", "intervals", "items")))]


def as_flags(message: str) -> str:
    """A message from the library, with its options spelt as flags.

    >>> as_flags("Lower `max_error`, or run `adjudge next`.")
    'Lower --max-error, or run `adjudge next`.'
    """
    message = message.replace("`certify=False`", "--no-certify")
    return re.sub(
        r"`(\w+)`", lambda m: f"--{m[1].replace('_', '-')}" if m[1] in _FLAGS else m[0], message
    )


def refusal(error: InputError, arguments: Sequence[str], flags: Collection[str]) -> str:
    """An error for the command line, with the whole command for each remedy that `flags` allow."""
    commands = (
        f"{case}:\n    {shlex.join(['adjudge', *_with_flags(arguments, options)])}"
        for case, options in error.remedies.items()
        if all(_flag(name) in flags for name in options)
    )
    return "\n".join([as_flags(error.message), *commands])


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _with_flags(arguments: Sequence[str], options: Mapping[str, Any]) -> list[str]:
    """The arguments, with these options in the place of any flags of the same names.

    >>> _with_flags(["label", "v.csv", "--abstain", "?"], {"abstain": ["?", -1], "header": False})
    ['label', 'v.csv', '--abstain', '?', '--abstain=-1', '--header', 'none']
    """
    flags = {_flag(name): name for name in options}
    words = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if before not in flags and word.partition("=")[0] not in flags
    ]
    for flag, name in flags.items():
        given = "none" if options[name] is False else options[name]
        values = list(map(str, given if isinstance(given, list) else [given]))
        if name in _LISTS:
            csv.writer(line := io.StringIO(), lineterminator="").writerow(values)
            values = [line.getvalue()]
        for value in values:
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return words


def distinct_outputs(*paths: Path | None) -> list[Path]:
    """The outputs that were asked for, of which none may replace another."""
    wanted = [path for path in paths if path is not None]
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise InputError("Two outputs have the same name. Give each a file of its own.")
    return wanted

"""The arguments that commands share, declared once."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from adjudge.errors import InputError

Command = Callable[..., None]

VotesPath = Annotated[
    Path,
    Argument(metavar="VOTES", help="A table or export of votes, or a folder of Parquet files."),
]
GoldPaths = Annotated[
    list[str] | None,
    Option("--gold", metavar="FILE", help="Known answers: a file (repeat for more) or a column."),
]
Confidence = Annotated[float, Option(help="The chance with which bounds must hold.")]
Seed = Annotated[int, Option(help="Fixes the random choices. Keep it the same between commands.")]
Anytime = Annotated[
    bool, Option("--anytime", help="Stay valid however often the audit grows and is looked at.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a summary.")]
Out = Annotated[
    Path | None, Option(metavar="FILE", help="Where to write: .csv .tsv .parquet .jsonl .xlsx.")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write a report as one .html page.")]


def _text(help: str, metavar: str) -> Any:
    return Annotated[str | None, Option(help=help, metavar=metavar)]


def _texts(help: str, metavar: str) -> Any:
    return Annotated[list[str] | None, Option(help=help, metavar=metavar)]


_GROUPS: dict[str, dict[str, Any]] = {
    "loss": {
        "costs": _text("A row for each true class and a column for each decision.", "FILE"),
        "loss": _text(
            "'absolute' for ratings, 'f1' or 'hamming' for sets, 'kendall' or 'spearman' for "
            "rankings, 'chain' for token tags. By default all mistakes cost the same.",
            "NAME",
        ),
    },
    "features": {
        "features": _text("Numbers that describe each item: .npy, or a table with ids.", "FILE"),
        "text": _text("Embed this column of text and use that as features.", "COLUMN"),
        "text_model": _text("The sentence-transformers model, or folder, for --text.", "NAME"),
    },
    "classes": {"classes": _texts("The classes in order, separated by commas.", "A,B")},
    "reading": {
        "item": _texts("The column of item ids; repeat where it takes several.", "COLUMN"),
        "source": _text("With a row per vote, the column that says who voted.", "COLUMN"),
        "label": _text("With a row per vote, the column of votes.", "COLUMN"),
        "sources": _texts("With a column per source, those columns.", "A,B"),
        "question": _text("Which question to read, where there are several.", "NAME"),
        "abstain": _texts("A value that means no vote; repeat for more.", "VALUE"),
        "unlisted": _text("'abstain' drops the votes that are not among --classes.", "HOW"),
        "repeats": _text("'average' merges a source's differing votes on an item.", "HOW"),
        "sheet": _text("The sheet of a workbook.", "NAME"),
        "encoding": _text("Where a file is not UTF-8, UTF-16 or Windows-1252.", "NAME"),
    },
}
_FLAGS = {name for group in _GROUPS.values() for name in group}
_FLAGS |= {"gold", "out", "method", "confidence", "max_error", "anytime", "seed", "purpose", "n"}
_FLAGS |= {"tolerance"}


def shares(*groups: str) -> Callable[[Command], Command]:
    """Add groups of flags to a command, which gets them as the library's keywords in `shared`."""
    flags = {name: kind for group in groups for name, kind in _GROUPS[group].items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: value for name in flags if (value := arguments.pop(name))}
            command(**arguments, shared=_keywords(given))

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "shared"]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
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
    for name in {"classes", "sources"} & flags.keys():
        flags[name] = [part.strip() for given in flags[name] for part in given.split(",")]
    if "costs" in flags:
        flags["loss"] = Path(flags.pop("costs"))
    if "text" in flags:
        from adjudge.io.features import Text

        flags["features"] = Text(flags.pop("text"), flags.pop("text_model", Text.model))
    return flags


def one_or_all(gold: list[str] | None) -> str | list[str] | None:
    """The library takes a column's name only when it comes alone."""
    return gold[0] if gold and len(gold) == 1 else gold or None


def files_read(votes: Path, gold: list[str] | None, shared: dict[str, Any]) -> list[Any]:
    """Everything that an output must not replace."""
    return [votes, *(gold or ()), shared.get("loss"), shared.get("features")]


def as_flags(message: str) -> str:
    """A message from the library, with its options spelt as flags.

    >>> as_flags("Lower `max_error`, or run `adjudge next`.")
    'Lower --max-error, or run `adjudge next`.'
    """
    return re.sub(
        r"`(\w+)`", lambda m: f"--{m[1].replace('_', '-')}" if m[1] in _FLAGS else m[0], message
    )


def distinct_outputs(*paths: Path | None) -> list[Path]:
    """The outputs that were asked for, of which none may replace another."""
    wanted = [path for path in paths if path is not None]
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise InputError("Two outputs have the same name. Give each a file of its own.")
    return wanted

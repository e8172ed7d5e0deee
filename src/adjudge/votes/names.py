"""The names that give a column its role. The manual lists them, under Files and tables."""

import re
import unicodedata
from functools import lru_cache
from typing import Any


def _with_endings(words: str, *endings: str) -> tuple[str, ...]:
    return tuple(word + ending for word in words.split() for ending in endings)


UNNAMED = ("", "unnamed0", "indexlevel0")  # how pandas writes an index that has no name
ROW_NUMBERS = (*UNNAMED, "index", "idx", "row", "rowid")
ITEM = (
    *("item", "itemid", "taskid", "task", "id", "uid", "uuid"),
    *_with_endings("example sample instance question doc document", "id"),
    *ROW_NUMBERS,
)
TEXT = ("text", "sentence", "prompt", "question", "input", "document")
# What an item is, which serves as its id in a table with a row per vote that has no other.
CONTENT = ("example", "sample", "instance", "doc", "subject", "image", "filename", "url", *TEXT)
SOURCE = _with_endings(
    "worker performer annotator judge judgemodel rater labeler labeller coder reviewer grader "
    "evaluator voter lf rule classifier source",
    *("id", "", "name"),
)
# These may say who voted, or whose output was judged.
SOURCE_OR_SYSTEM = _with_endings("user model", "id", "", "name")
LABEL = (
    *("label", "verdict", "vote", "annotation", "judgment", "judgement", "choice", "winner"),
    *("decision", "prediction", "rating", "grade"),
)
# These may hold a label, or the text that was judged.
LABEL_OR_TEXT = ("score", "class", "answer", "response", "output", "result", "value")
GOLD = (
    *("gold", "goldlabel", "goldlabels", "goldanswer", "golden", "goldstandard", "groundtruth"),
    *("groundtruthlabel", "truth", "truelabel", "trueclass", "ytrue", "correctlabel"),
    "knownanswer",
)
# Beside other columns of labels, these may be a vote or the answer key: names and first words.
_VOTE_OR_GOLD = ("label", "target", "answerkey", "iscorrect", "agree")
_GOLD_WORDS = (
    *("gold", "true", "truth", "ground", "gt", "human", "expected", "actual", "manual"),
    *("reference", "correct", "corrected"),
)
QUESTION = ("question", "criterion", "criteria", "aspect", "dimension", "metric")
OF_REVIEW = ("anytime", "frozenlabels")  # what a review records, which says nothing of chances
# How the gold was drawn, where it is no plain random sample.
WEIGHT = ("weight", "weights", "ipw", *_with_endings("sampling sample survey", "weight", "weights"))
DESIGN = (
    *("stratum", "strata", "chance", "propensity", "auditdesign", *OF_REVIEW, *WEIGHT),
    *_with_endings("sampling inclusion selection", "prob", "probability", "rate"),
)
# What tells apart the samples that one source gave for one item.
REPEAT = (
    *("run", "round", "seed", "epoch", "trial", "attempt", "retry", "repeat", "rep", "sample"),
    *("temperature", "order", "swapped"),
)
_METADATA = frozenset(
    {
        *REPEAT,
        *DESIGN,
        *TEXT,
        "split",
        "fold",
        "batch",
        "turn",
        "flag",
        "version",
        "purpose",
        "origin",
    }
    | {"accepted", "year", "month", "day", "age", "language", "lang", "agreement", "difficulty"}
    | {"position"}
    | {*_with_endings("majority consensus mean median average avg", "", "vote", "label", "score")}
)
_METADATA_ENDINGS = frozenset(
    {"id", "text", "note", "notes", "comment", "comments", "remark", "remarks", "reason"}
    | {"reasons", "reasoning", "rationale", "explanation", "description", "title", "url", "date"}
    | {"time", "timestamp", "at", "by", "ms", "seconds", "latency", "cost", "tokens", "words"}
    | {"length", "size", "count", "turns", "retries", "attempts", "cached", "status"}
    | {"ambiguous", "unsure", "hard", "skipped"}
    | {"chars", "duration", "dataset", "confidence", "conf", "probability", "prob"}
)


@lru_cache(maxsize=4096)
def name_key(name: Any) -> str:
    """A name without its case, spaces and punctuation.

    >>> name_key(" Worker_ID")
    'workerid'
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


@lru_cache(maxsize=4096)
def _words(name: Any) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()) or [""]


def is_rule_name(name: Any) -> bool:
    """Whether it is named as a labelling function, such as lf_short_comment or rule3."""
    return _words(name)[0].rstrip("0123456789") in ("lf", "rule")


def is_id_name(name: Any) -> bool:
    words = _words(name)
    return words[1:] != [] and words[-1] == "id" and words[0] != "has" and not is_rule_name(name)


def may_be_gold(name: Any) -> bool:
    """Whether it is named as known answers might be, such as label or human_verdict."""
    return name_key(name) in _VOTE_OR_GOLD or (
        _words(name)[0] in _GOLD_WORDS and not is_metadata(name)
    )


def never_votes(name: Any) -> bool:
    """Whether the whole name is reserved for ids, gold or metadata."""
    key = name_key(name)
    return key in _METADATA or key in ITEM or key in GOLD or is_id_name(name)


def describes_one_call(name: Any) -> bool:
    """Whether it may differ between two answers of a source to one item, as a time or seed does."""
    words = _words(name)
    return words[0] in REPEAT or words[-1] in _METADATA_ENDINGS - {"id", "text", "dataset"}


def is_confidence(name: Any) -> bool:
    return _words(name)[-1] in ("confidence", "conf", "probability", "prob")


def mentions_gold(name: Any) -> bool:
    """Whether any word of a file's name says that it holds known answers."""
    return name_key(name) in (*GOLD, "answerkey") or bool(
        {"gold", "truth", "human"} & {*_words(name)}
    )


def is_metadata(name: Any) -> bool:
    """As `never_votes`, and also where only the last word is reserved, as in gpt_reasoning."""
    return never_votes(name) or (_words(name)[-1] in _METADATA_ENDINGS and not is_rule_name(name))

"""What people call their columns. Earlier names win over later ones."""

import re
import unicodedata
from functools import lru_cache
from typing import Any


def _with_ids(words: str) -> tuple[str, ...]:
    return tuple(word + end for word in words.split() for end in ("id", "", "name"))


UNNAMED = ("", "unnamed0", "indexlevel0")  # how pandas writes an index that has no name
ROW_NUMBERS = ("indexlevel0", "index", "idx", "", "unnamed0", "row", "rowid")
ITEM = (
    *("item", "itemid", "taskid", "task", "id", "uid", "uuid"),
    *(f"{word}id" for word in ("example", "sample", "instance", "question", "doc", "document")),
    *ROW_NUMBERS,
)
# These name an item in a table with a row per vote, where nothing else does.
ITEM_CONTENT = (
    "example",
    "sample",
    "instance",
    "doc",
    "document",
    "subject",
    "image",
    "file",
    "filename",
    "url",
    "text",
    "sentence",
    "prompt",
    "input",
    "question",
)
SOURCE = _with_ids(
    "worker performer annotator judge rater labeler labeller coder reviewer grader evaluator "
    "voter judgemodel lf rule classifier user source model"
)
LABEL = (
    "label",
    "verdict",
    "vote",
    "annotation",
    "judgment",
    "judgement",
    "choice",
    "winner",
    "decision",
    "prediction",
    "rating",
    "grade",
)
WEAK_LABEL = ("score", "class", "answer", "response", "output", "result", "value")
GOLD = (
    "gold",
    "goldlabel",
    "goldlabels",
    "goldanswer",
    "golden",
    "goldstandard",
    "groundtruth",
    "groundtruthlabel",
    "truth",
    "truelabel",
    "trueclass",
    "ytrue",
    "correctlabel",
    "knownanswer",
)
MAYBE_GOLD = (
    *("label", "target", "y", "human", "humanlabel", "humanverdict", "humanrating", "humanscore"),
    *("expected", "expectedlabel", "actual", "manuallabel"),
)
QUESTION = ("question", "criterion", "criteria", "aspect", "dimension", "metric")

# Never votes, even where their values happen to look like classes.
_BOOKKEEPING = re.compile(
    r"(split|fold|batch|round|run|seed|turn|epoch|version|purpose|origin|weight|year|month|day"
    r"|age|language|lang|temperature|leadtime|agreement|(?!lf|rule).*(confidence|probability))"
)
# Votes only if they hold nothing but classes: a rule may well be called "short_comment".
_ASIDE = re.compile(
    r".*(text|notes?|comments?|remarks?|reasons?|reasoning|rationale|explanation|description"
    r"|title|url|date|time|timestamp|tokens|latency|length|count|flag|status|dataset|edby)"
)
# Counts and flags, which may share their values with the classes by chance.
_RUN_FACT = re.compile(r"(?!lf|rule).*(retries|attempts|cached)|n(um)?turns")
# These share them by design.
_NO_VOTER = re.compile(
    r"difficulty"
    r"|(majority|consensus|mean|median|average|avg)(vote|label|verdict|score|rating)?"
)


@lru_cache(maxsize=4096)
def name_key(name: Any) -> str:
    """A name without its case, spaces and punctuation.

    >>> name_key(" Worker_ID")
    'workerid'
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def is_id_name(name: Any) -> bool:
    ends_in_id = re.search(r"[\W_](id|ID|Id)$|[a-z](Id|ID)$", str(name).strip())
    return bool(ends_in_id) and not name_key(name).startswith(("lf", "rule", "has"))


def is_bookkeeping(name: Any) -> bool:
    key = name_key(name)
    return is_id_name(name) or key in ITEM or key in GOLD or bool(_BOOKKEEPING.fullmatch(key))


def may_vote(name: Any) -> bool:
    return not is_bookkeeping(name) and not _NO_VOTER.fullmatch(name_key(name))


def is_run_fact(name: Any) -> bool:
    return bool(_RUN_FACT.fullmatch(name_key(name)))


def is_aside(name: Any) -> bool:
    return bool(_ASIDE.fullmatch(name_key(name)))

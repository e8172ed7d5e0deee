"""Inspect's evaluation logs. An item is one epoch of one sample, and each scorer is a source."""

import json
import sys
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from adjudge.errors import InputError
from adjudge.io.exports.common import FAILED, Export, Gathered, Record, exchange
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions

_Scores = dict[tuple[str | None, str], dict[int, Any]]  # by key and source, then by item
_ZSTANDARD = 93  # the number of this method of compression in a zip
_GRADES = ("C", "I", "P", "N")  # correct, incorrect, partly correct and no answer


def read_log(document: Document, options: ReadOptions) -> Export:
    if (log := document.lone) is None:
        raise InputError(f"{document.origin} holds several Inspect logs. Give a folder of them.")
    return _export(log["eval"], log.get("samples") or (), document.origin, options)


def read_samples(document: Document, options: ReadOptions) -> Export:
    return _export({}, document, document.origin, options)


def read_archive(archive: zipfile.ZipFile, origin: str, options: ReadOptions) -> Export | None:
    """A .eval file. One of a run that has not ended has a journal and no header."""
    members = {member.filename: member for member in archive.infolist()}  # a rerun comes last
    header = members.get("header.json") or members.get("_journal/start.json")
    if header is None:
        return None
    samples = [m for name, m in members.items() if name.startswith("samples/") and not m.is_dir()]
    parts = _parsed(archive, [header, *samples], origin)
    spec = next(parts).get("eval")
    return None if spec is None else _export(spec, parts, origin, options)


def _parsed(archive: Any, members: list[zipfile.ZipInfo], origin: str) -> Iterator[Record]:
    if sys.version_info < (3, 14) and any(m.compress_type == _ZSTANDARD for m in members):
        from backports.zstd.zipfile import ZipFile

        archive = ZipFile(archive.fp)
    for member in members:
        try:
            with archive.open(member.filename) as file:
                part = json.loads(file.read(member.file_size))
        except Exception as error:  # each method of compression has an error of its own
            raise InputError(
                f"{member.filename} in {origin} is damaged ({error}). Copy the log again."
            ) from error
        yield part


def _export(spec: Record, samples: Iterable[Record], origin: str, options: ReadOptions) -> Export:
    found = Gathered("an Inspect log", origin, ("system", "prompt", "epoch", "run"))
    graders, halted = _graders(spec), []
    scores: _Scores = defaultdict(dict)
    for sample in samples:
        if sample.get("invalidation"):
            found.left_out["invalidated sample"] += 1
            continue
        item = _item(found, spec, sample)
        if sample.get("error"):
            halted.append(item)
        for scorer, score in (sample.get("scores") or {}).items():
            for source, value in _votes(scorer, score, graders.get(scorer, [])):
                for key, part in value.items() if isinstance(value, dict) else [(None, value)]:
                    scores[key, source][item] = FAILED if part is None or part != part else part
    if not scores:
        raise InputError(
            f"There are no scored samples in {origin}. Run the task with a scorer and with its "
            "samples logged, or score the log with 'inspect score'."
        )
    for question, source, values in _by_question(scores):
        for item, value in (dict.fromkeys(halted, FAILED) | values).items():
            found.vote(question, item, source, value)
    return found.export(options)


def _by_question(scores: _Scores) -> Iterator[tuple[str, str, dict[int, Any]]]:
    """Each key of a dictionary is a question. So are Inspect's letter grades, and all else."""
    keyed = {source for key, source in scores if key is not None}
    plain = {source: values for (_, source), values in scores.items() if source not in keyed}
    kinds = {
        source: "grade" if all(value in _GRADES for value in given) else "score"
        for source, values in plain.items()
        if (given := [value for value in values.values() if value != FAILED])
    }
    for source, values in plain.items():  # one that always failed shows no kind of its own
        yield kinds.get(source) or min(kinds.values(), default="grade"), source, values
    for (key, source), values in scores.items():
        if key is not None:  # such a scorer fails with one NaN, which stands for each key
            yield key, source, dict.fromkeys(scores.get((None, source), ()), FAILED) | values


def _item(found: Gathered, spec: Record, sample: Record) -> int:
    output, asked = sample.get("output") or {}, sample.get("input", "")
    if isinstance(asked, list):
        asked = "\n".join(f"{message['role']}: {_text(message)}" for message in asked)
    reply = "".join(_text(choice["message"]) for choice in (output.get("choices") or [])[:1])
    target, task = sample.get("target") or [], spec.get("task")
    fields = {
        "task": task,
        "sample": sample["id"],
        "target": target if isinstance(target, str) else "; ".join(target),
        "text": exchange(asked, output.get("completion") or reply),
    }
    return found.item(
        spec.get("model") or output.get("model") or "model",
        f"{task}/{sample['id']}" if task else sample["id"],
        sample["epoch"],
        spec.get("task_id"),  # a retry or a new scoring keeps it; a run with new outputs does not
        fields=(sample.get("metadata") or {}) | fields,
    )


def _text(message: Record) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(c.get("text", "") for c in content)


def _graders(spec: Record) -> dict[str, list[str]]:
    """The models given to each scorer. Inspect numbers the second scorer of a name as 1."""
    graders, seen = {}, Counter[str]()
    for scorer in spec.get("scorers") or ():
        name, given = scorer["name"].rpartition("/")[2], (scorer.get("options") or {}).get("model")
        models = given if isinstance(given, list) else [given] if given else []
        graders[f"{name}{seen[name] or ''}"] = [
            str(model.get("model") if isinstance(model, dict) else model) for model in models
        ]
        seen[name] += 1
    return graders


def _votes(scorer: str, score: Record, models: list[str]) -> Iterator[tuple[str, Any]]:
    """A scorer's value, or that of each grader where it has a panel and was not edited."""
    panel: Any = (score.get("metadata") or {}).get("panel")
    has_panel = isinstance(panel, dict) and "votes" in panel and not score.get("history")
    values = panel["votes"] if has_panel else [score.get("value")]
    for place, value in enumerate(values):
        source = f"{scorer} #{place + 1}" if has_panel else scorer
        yield f"{source} ({models[place]})" if len(models) == len(values) else source, value

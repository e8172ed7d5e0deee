"""promptfoo's results. An item is one output, an assertion a question, and its grader a source."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from adjudge.io.exports.common import FAILED, Export, Gathered, Record, exchange
from adjudge.io.records import Document
from adjudge.votes.options import ReadOptions

# Parts of the names of the assertions that a model grades.
_MODEL_GRADED = ("rubric", "model-graded", "g-eval", "factuality", "relevance", "context-", "goal")


def read_report(document: Document, options: ReadOptions) -> Export:
    results = (result for report in document for result in report["results"]["results"])
    return read_results(Document(list(results), document.origin), options)


def read_results(document: Document, options: ReadOptions) -> Export:
    found = Gathered("promptfoo results", document.origin)
    votes = []
    crowded: set[str] = set()
    for result in document:
        item, test = _item(found, result), result.get("testCase") or {}
        checks, seen = defaultdict(set), Counter[tuple[str, ...]]()
        for assertion, verdict in _verdicts(result, test):
            name, kind = assertion.get("metric") or assertion["type"], assertion["type"]
            check = f"{kind} {_text(assertion.get('value'))}".strip()
            checks[name].add(check)
            grader = _grader(assertion, test)
            seen[name, check, grader] += 1
            source = grader if (count := seen[name, check, grader]) == 1 else f"{grader} #{count}"
            full_name = check if name == kind else f"{name}: {check}"
            votes.append((name, full_name, item, source, verdict))
        crowded.update(name for name in checks if len(checks[name]) > 1)
    # Each test may have a rubric of its own, but two for one output are two questions.
    for name, full_name, item, source, verdict in votes:
        found.vote(full_name if name in crowded else name, item, source, verdict)
    return found.export(options)


def _item(found: Gathered, result: Record) -> int:
    prompt, test = result.get("prompt") or {}, result.get("testCase") or {}
    variables = test.get("vars") or result.get("vars") or {}
    fields = {
        "system": _name(result.get("provider")),
        "template": prompt.get("label"),
        # Each repeat of a test has an index of its own, so the variables say which test it is.
        "prompt": _text(variables or test.get("description") or result.get("testIdx")),
        "text": exchange(prompt.get("raw"), _text((result.get("response") or {}).get("output"))),
    }
    name = result.get("id") or f"{result['testIdx']}/{result['promptIdx']}"
    about = {f"vars.{key}": value for key, value in variables.items()}
    return found.item(name, fields=(test.get("metadata") or {}) | about | fields)


def _verdicts(result: Record, test: Record) -> Iterator[tuple[Record, Any]]:
    """Each assertion, and whether the output passed it. An error is no verdict."""
    grading = result.get("gradingResult")
    if not grading:
        yield from ((assertion, FAILED) for assertion in _members(test.get("assert") or ()))
        return
    components = iter(grading.get("componentResults") or [grading])
    for component in components:
        assertion = component.get("assertion")
        if assertion and assertion["type"] != "assert-set":  # a set is followed by its members
            failed = (component.get("metadata") or {}).get("graderError")
            yield assertion, FAILED if failed else component["pass"]
            for _ in component.get("componentResults") or ():  # and a script by its own checks
                next(components, None)


def _members(assertions: Iterable[Record]) -> Iterator[Record]:
    for assertion in assertions:
        yield from _members(assertion["assert"]) if "assert" in assertion else [assertion]


def _grader(assertion: Record, test: Record) -> str:
    is_graded = any(part in assertion["type"] for part in _MODEL_GRADED)
    default = (test.get("options") or {}).get("provider") if is_graded else None
    return _name(assertion.get("provider") or default) or assertion["type"]


def _name(provider: Record | str | None) -> str | None:
    if isinstance(provider, dict):
        return _name(provider.get("label") or provider.get("id") or provider.get("text"))
    return provider


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)

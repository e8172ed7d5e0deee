import io
import json
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adjudge import InputError, read
from adjudge.io import exports, load_votes
from adjudge.votes import Purpose


def cast(votes):
    """Every vote as (item, source, class)."""
    hot, k = votes.table.hot.tocoo(), len(votes.classes)
    cells = zip(hot.row, hot.col, strict=True)
    return {(votes.items[r], votes.sources[c // k], votes.classes[c % k]) for r, c in cells}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        if not isinstance(content, str):
            lines = name.endswith(".jsonl")
            content = "\n".join(map(json.dumps, content)) if lines else json.dumps(content)
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write


def result(*labels, question="pet"):
    return [{"from_name": question, "value": {"choices": list(labels)}}]


LABEL_STUDIO = [
    {
        "id": 4,
        "data": {"text": "purrs"},
        "annotations": [
            {"completed_by": 1, "result": result("cat")},
            {"completed_by": {"email": "b@example.org"}, "result": result("dog")},
            {"completed_by": 3, "result": result("dog"), "was_cancelled": True},
            {"completed_by": 9, "result": result("cat"), "ground_truth": True},
        ],
        "predictions": [{"model_version": "v1", "score": 0.1, "result": result("cat")}],
    },
    {"id": 5, "data": {"text": "barks"}, "annotations": [], "drafts": [{"result": result("dog")}]},
]
PRODIGY = [
    {"_input_hash": 1, "_session_id": who, "options": [], "accept": [label], "answer": answer}
    for who, label, answer in [("a", "cat", "accept"), ("b", "dog", "ignore")]
]
ARGILLA = [
    {
        "id": "r",
        "fields": {"text": "purrs"},
        "responses": {
            "pet": [{"value": "cat", "user_id": "u"}],
            "comment": [{"value": "Easy", "user_id": "u"}],
        },
        "suggestions": {"pet": {"value": "dog", "agent": "m"}},
    }
]
FASTCHAT = [
    {"question_id": 8, "model": model, "judge": ["j", "p"], "score": score, "turn": 1}
    for model, score in [("m", 7), ("n", -1)]
]
WRENCH = {
    "0": {"data": {"text": "purrs"}, "label": 1, "weak_labels": [1, -1]},
    "1": {"data": {"text": "barks"}, "label": -1, "weak_labels": [-1, 0]},
}


def sample(name, epoch=1, **values):
    scores = {scorer: {"value": value} for scorer, value in values.items()}
    asked = [{"role": "user", "content": [{"type": "text", "text": f"Question {name}"}]}]
    output = {"model": "m", "choices": [{"message": {"content": f"Reply {epoch}"}}]}
    said = {"input": asked, "target": "t", "output": output, "scores": scores}
    return {"id": name, "epoch": epoch} | said


def inspect_log(*samples, **spec):
    spec = {"task": "quiz", "task_id": "r", "model": "m"} | spec
    return {"version": 2, "status": "success", "eval": spec, "samples": list(samples)}


def graded(grader, passed, value="Is right", **more):
    assertion = {"type": "llm-rubric", "value": value, "provider": grader}
    return {"pass": passed, "assertion": assertion} | more


def output(name, *components, **test):
    return {
        "id": name,
        "success": False,
        "promptIdx": 0,
        "provider": {"id": "echo", "label": ""},
        "prompt": {"raw": "Capital of Peru?", "label": "Capital of {{land}}?"},
        "response": {"output": "Lima"},
        "testCase": {"vars": {"land": "Peru"}} | test,
        "gradingResult": {"componentResults": list(components)} if components else None,
    }


INSPECT = inspect_log(sample(1, a="C", b="I"), sample(1, 2, a="I", b="I"))
PROMPTFOO = [
    output("x", graded("a", True), graded({"id": "p", "label": "b"}, False)),
    output("y", graded("a", False)),
]


def test_label_studio_json(save):
    votes = read(save("tasks.json", LABEL_STUDIO))
    assert cast(votes) == {(4, 1, "cat"), (4, "b@example.org", "dog"), (4, "v1", "cat")}
    assert (votes.gold.rows.tolist(), votes.details["text"].tolist()) == ([0], ["purrs", "barks"])
    assert "Left out 1 cancelled annotation and 1 draft." in votes.notes


def test_several_questions_or_choices_are_never_guessed(save):
    answers = result("cat") + result("old", "big", question="looks")
    task = {"id": 1, "data": {}, "annotations": [{"completed_by": 1, "result": answers}]}
    path = save("tasks.json", [task])
    assert cast(read(path, question="pet")) == {(1, 1, "cat")}
    with pytest.raises(InputError, match="'pet' or 'looks' as `question`"):
        read(path)
    with pytest.raises(InputError, match="several choices"):
        read(path, question="looks")


def test_label_studio_csv(save):
    table = "annotation_id,annotator,id,lead_time,pet,text\n1,7,4,2.5,cat,purrs\n2,8,4,3,dog,purrs"
    assert cast(read(save("tasks.csv", table))) == {("4", "7", "cat"), ("4", "8", "dog")}


def test_label_studio_leaves_out_what_is_no_vote_on_the_task(save):
    region = {"from_name": "pet", "value": {"start": 0, "end": 3, "choices": ["dog"]}}
    relation = {"type": "relation", "from_id": "a", "to_id": "b"}
    annotations = [
        {"completed_by": 1, "result": [region, relation, *result("cat")]},
        {"completed_by": 2, "result": result("dog"), "last_action": "rejected"},
    ]
    predictions = [12, {"model_version": "1", "result": result("dog")}]
    task = {"id": 4, "data": {"ref": "x9"}, "annotations": annotations, "predictions": predictions}
    votes = read(save("tasks.json", [task]), item="ref")
    assert cast(votes) == {("x9", 1, "cat"), ("x9", "model 1", "dog")}
    assert "Left out 1 rejected annotation and 1 unexported prediction." in votes.notes


@pytest.mark.parametrize(
    ("value", "label"),
    [
        ({"rating": 4}, 4),
        ({"number": 2}, 2),
        ({"selected": "left"}, "left"),
        ({"taxonomy": [["pet", "cat"]]}, "pet > cat"),
    ],
)
def test_label_studio_controls_in_each_export(save, tmp_path, value, label):
    annotation = {"completed_by": 7, "result": [{"from_name": "q", "value": value}]}
    full = save("full.json", [{"id": 4, "data": {}, "annotations": [annotation]}])
    row = {"id": 4, "q": [value], "annotator": 7, "annotation_id": 1, "lead_time": 2.5}
    unseen = {"id": 5, "annotator": None, "annotation_id": None, "lead_time": None}
    assert cast(read(full)) == cast(read(save("min.json", [row, unseen]))) == {(4, 7, label)}
    pd.DataFrame([row | {"q": json.dumps([value])}]).to_csv(tmp_path / "t.csv", index=False)
    assert cast(read(tmp_path / "t.csv")) == {("4", "7", label)}


def test_an_export_that_was_loaded_first_is_still_recognised(save):
    assert cast(load_votes(LABEL_STUDIO)) == cast(read(save("tasks.json", LABEL_STUDIO)))
    batch = {"HITId": "h", "WorkerId": [*"ab"], "AssignmentStatus": ["Approved", "Rejected"]}
    votes = load_votes(pl.DataFrame(batch | {"Answer.pet": ["cat", "dog"]}))
    assert (cast(votes), votes.library) == ({("h", "a", "cat")}, "polars")


@pytest.mark.parametrize(
    "form",
    [
        lambda pet: {"pet": {"label": pet}, "comment": f"Surely a {pet}"},
        lambda pet: {"pet": {"cat": pet == "cat", "dog": pet == "dog"}},
        lambda pet: {"first": {"cat": pet == "cat"}, "second": {"dog": pet == "dog"}},
        lambda pet: {"cat": {"on": pet == "cat"}, "dog": {"on": pet == "dog"}},
    ],
)
@pytest.mark.parametrize("as_json", [False, True])
def test_mturk_forms(tmp_path, form, as_json):
    said = [form("cat"), form("dog")]
    answers = [{"taskAnswers": json.dumps([one])} for one in said] if as_json else said
    table = pd.json_normalize(answers).add_prefix("Answer.").assign(HITId="h", WorkerId=[*"ab"])
    table.to_csv(path := tmp_path / "batch.csv", index=False)
    assert cast(read(path)) == {("h", "a", "cat"), ("h", "b", "dog")}


def test_mturk(save):
    table = (
        "HITId,WorkerId,AssignmentStatus,Input.text,Answer.comment,Answer.pet.label,Approve,Reject\n"
        "h,a,Approved,purrs,Thanks,cat\nh,b,Rejected,purrs,,dog\n"
        "h,c,Submitted,purrs,,dog,,Too fast\nh,d,Submitted,purrs,,dog\n"
    )
    for question in None, "pet":
        votes = read(save("batch.csv", table), question=question)
        assert cast(votes) == {("h", "a", "cat"), ("h", "d", "dog")}


def test_toloka(save):
    table = (
        "INPUT:text,OUTPUT:pet,GOLDEN:pet,ASSIGNMENT:worker_id,ASSIGNMENT:status\n"
        "purrs,cat,cat,a,APPROVED\nbarks,dog,,a,APPROVED\n,,,,\npurrs,dog,cat,b,REJECTED\n"
    )
    votes = read(save("pool.tsv", table.replace(",", "\t")))
    assert cast(votes) == {("purrs", "a", "cat"), ("barks", "a", "dog")}
    assert votes.gold.purposes.tolist() == [Purpose.LEARN]
    reviewed = "INPUT:x,OUTPUT:pet,ASSIGNMENT:worker_id,ACCEPT:verdict\n1,cat,a,+\n1,dog,b,-\n"
    assert cast(read(save("review.csv", reviewed))) == {("1", "a", "cat")}


def test_prodigy(save):
    assert cast(read(save("choice.jsonl", PRODIGY))) == {(1, "a", "cat")}
    binary = [
        {"_input_hash": 1, "_annotator_id": "a", "label": label, "answer": answer}
        for label, answer in [("CAT", "accept"), ("DOG", "reject")]
    ]
    assert cast(read(save("binary.jsonl", binary), question="DOG")) == {(1, "a", "reject")}


def test_prodigy_reviews_and_spans(save):
    task = {"_input_hash": 1, "options": [], "answer": "accept"}
    versions = [
        task | {"accept": [x], "sessions": [*who]} for x, who in [("cat", "ab"), ("dog", "c")]
    ]
    votes = read(save("review.jsonl", [task | {"accept": ["dog"], "versions": versions}]))
    assert cast(votes) == {(1, "a", "cat"), (1, "b", "cat"), (1, "c", "dog")}
    assert (votes.gold.answers.tolist(), votes.gold.purposes.tolist()) == ([1], [Purpose.LEARN])
    span = {"_input_hash": 1, "_session_id": "a", "spans": [{"start": 0, "end": 3}]}
    asked = [span | {"_task_hash": n, "answer": x} for n, x in enumerate(["accept", "reject"])]
    assert cast(read(save("teach.jsonl", asked))) == {(0, "a", "accept"), (1, "a", "reject")}
    with pytest.raises(InputError, match="spans"):
        read(save("ner.jsonl", [line | {"_view_id": "ner_manual"} for line in asked]))


def test_argilla(save, tmp_path):
    expected = {("r", "u", "cat"), ("r", "m", "dog")}
    assert cast(read(save("records.json", ARGILLA))) == expected
    flat = {
        "id": "r",
        "pet.responses": ["cat", "dog"],
        "pet.responses.users": ["u", "v"],
        "pet.responses.status": ["submitted", "draft"],
        "pet.suggestion": "dog",
        "pet.suggestion.agent": "m",
    }
    pl.DataFrame([flat]).write_parquet(path := tmp_path / "flat.parquet")
    assert cast(read(path)) == cast(read(save("flat.json", [flat]))) == expected
    assert cast(load_votes(pd.read_parquet(path))) == expected


def test_wrench(save):
    path = save("train.json", WRENCH)
    assert read(path).classes.tolist() == [0, 1]
    save("label.json", {"0": "dog", "1": "cat", "2": "bird"})
    votes = read(path)
    assert (votes.classes.tolist(), votes.gold.answers.tolist()) == (["dog", "cat", "bird"], [1])
    assert cast(votes) == {("0", 0, "cat"), ("1", 1, "dog")}


def test_fastchat(save):
    votes = read(save("single.jsonl", FASTCHAT))
    assert (cast(votes), votes.n_items) == ({("8 | 1 | m", "j | p", 7)}, 2)
    pair = {"question_id": 8, "model_1": "m", "model_2": "n", "judge": ["j", "p"], "turn": 2}
    votes = read(save("pair.jsonl", [pair | {"g1_winner": "tie", "g2_winner": "error"}]))
    assert cast(votes) == {("8 | 2 | m | n", "j | p", "tie")}


def test_fastchat_pairs_decided_by_scores(save):
    pair = {"question_id": 8, "model_1": "m", "model_2": "n", "m2_score": 5}
    pair |= {"g1_winner": "model_2", "g2_winner": "model_2"}
    scores = {"single": -1, "single-multi-turn": 3}
    lines = [pair | {"judge": ["j", prompt], "m1_score": score} for prompt, score in scores.items()]
    votes = read(save("pair.jsonl", lines))
    assert cast(votes) == {("8 | 2 | m | n", "j | single-multi-turn", "model_2")}
    assert votes.n_items == 2


def test_fastchat_battles_on_one_question_are_different_items(save):
    battle = {"question_id": 8, "model_a": "m", "turn": 1, "winner": "model_a"}
    lines = [battle | {"model_b": other, "judge": who} for other, who in ("na", "ob")]
    assert read(save("battles.jsonl", lines)).items.tolist() == ["8 | 1 | m | n", "8 | 1 | m | o"]


def test_fastchat_pairs_keep_their_systems(save):
    pair = {"question_id": 8, "model_1": "m", "model_2": "n", "judge": ["j", "p"], "turn": 1}
    details = read(save("p.jsonl", [pair | {"g1_winner": "tie", "g2_winner": "tie"}])).details
    assert (details["model_1"].tolist(), details["model_2"].tolist()) == (["m"], ["n"])


@pytest.mark.parametrize(
    ("reviews", "action", "is_kept"),
    [
        ([False], None, False),
        ([True, False], "submitted", False),
        ([False, True], None, True),
        ([False], "updated", True),
    ],
)
def test_label_studio_follows_the_latest_review(reviews, action, is_kept):
    reviews = [{"id": n, "accepted": accepted} for n, accepted in enumerate(reviews)][::-1]
    annotations = [{"completed_by": who, "result": result("cat")} for who in (1, 2)]
    annotations[1] |= {"reviews": reviews, "last_action": action}
    votes = load_votes([{"id": 4, "data": {}, "annotations": annotations}])
    assert votes.sources.tolist() == ([1, 2] if is_kept else [1])


def test_label_studio_nested_choices_are_paths():
    annotations = [{"completed_by": 1, "result": result(["pet", "cat"])}]
    votes = load_votes([{"id": 4, "data": {}, "annotations": annotations}])
    assert cast(votes) == {(4, 1, "pet > cat")}


@pytest.mark.parametrize("region", [{"end": 3, "start": 0}, {"x": 1, "rectanglelabels": ["a"]}])
def test_label_studio_tables_of_regions(tmp_path, region):
    table = pd.DataFrame({"id": 4, "annotator": [1, 2], "annotation_id": [1, 2], "lead_time": 1})
    table = table.assign(text="purrs", marks=[json.dumps([region] * n) for n in (1, 2)])
    table.to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="spans or regions"):
        read(path)
    table.assign(pet=["cat", "dog"]).to_csv(path, index=False)
    assert cast(read(path)) == {("4", "1", "cat"), ("4", "2", "dog")}


@pytest.mark.parametrize(
    ("second", "items"),
    [
        ({"_task_hash": 8, "options": [{"id": "x"}, {"id": "z"}]}, [7, 8]),
        ({"_task_hash": 8, "spans": [{"start": 0, "end": 2}]}, [7, 8]),
        ({"_task_hash": 8, "options": [{"id": "y"}, {"id": "x"}]}, [1]),
        ({"spans": [{"start": 0, "end": 2}]}, [1]),  # marked by the annotator
    ],
)
def test_prodigy_items_are_what_was_shown(second, items):
    line = {"_input_hash": 1, "_task_hash": 7, "answer": "accept", "accept": ["x"]}
    line["options"] = [{"id": "x"}, {"id": "y"}]
    votes = load_votes([line | {"_session_id": "a"}, line | second | {"_session_id": "b"}])
    assert votes.items.tolist() == items


def test_fields_named_like_roles_stay_fields():
    data = {"source": "web", "label": "old", "gold": "none"}
    votes = load_votes([LABEL_STUDIO[0] | {"data": data}])
    assert {name: votes.details[name][0] for name in data} == data
    assert votes.classes.tolist() == ["cat", "dog"]


@pytest.mark.parametrize(
    "records",
    [
        [LABEL_STUDIO[1], LABEL_STUDIO[0] | {"annotations": LABEL_STUDIO[0]["annotations"][::3]}],
        PRODIGY,
        ARGILLA,
        FASTCHAT,
        PROMPTFOO[1:],
        INSPECT["samples"],
        list(WRENCH.values()),
    ],
    ids=["label studio", "prodigy", "argilla", "fastchat", "promptfoo", "inspect", "wrench"],
)
def test_records_are_recognised_as_frames_and_columns(save, tmp_path, records):
    expected, frame = cast(load_votes(records)), pd.DataFrame(records)
    columns = {name: [record.get(name) for record in records] for name in frame}
    frame.to_parquet(path := tmp_path / "frame.parquet")
    forms = frame, pd.json_normalize(records), columns, save("columns.json", columns), path
    for form in (*forms, pd.read_parquet(path), pl.read_parquet(path)):
        assert cast(load_votes(form)) == expected != set()


def test_a_plain_table_with_a_tools_names_stays_plain():
    votes = load_votes(pd.DataFrame({"data": [*"xyxy"], "predictions": [*"xyyy"]}))
    assert votes.sources.tolist() == ["data", "predictions"]


def test_inspect_epochs_are_items_and_scorers_are_sources(save):
    votes = read(save("log.json", INSPECT))
    first, second = "m | quiz/1 | 1 | r", "m | quiz/1 | 2 | r"
    said = {(first, "a", "C"), (first, "b", "I"), (second, "a", "I"), (second, "b", "I")}
    assert cast(votes) == said
    assert {name: votes.details[name][1] for name in ("system", "prompt", "text")} == {
        "system": "m",
        "prompt": "quiz/1",
        "text": "Input: user: Question 1\n\nOutput: Reply 2",
    }


def test_inspect_failures_are_counted(save):
    halted, void = sample(3) | {"error": {"message": "down"}}, sample(4, a="C", b="C")
    void["invalidation"] = {"author": "a"}
    log = inspect_log(sample(1, a=1, b=float("nan")), sample(2, a=0, b=None), halted, void)
    votes = read(save("log.json", log), item="sample")
    assert (cast(votes), votes.n_items) == ({(1, "a", 1), (2, "a", 0)}, 3)
    assert "Left out 1 invalidated sample." in votes.notes
    assert any("3 from 'b' and 1 from 'a'" in note for note in votes.notes)
    with pytest.raises(InputError, match="no scored samples"):
        read(save("log.json", inspect_log()))


def test_inspect_scorers_that_ask_different_things(save):
    first = sample(1, a="C", b=0.5, c={"tone": 1, "style": 2}, d=1)
    path = save("log.json", inspect_log(first, sample(2, a="I", b=1, c=float("nan"), d=0)))
    with pytest.raises(InputError, match="'grade', 'score', 'tone' or 'style'"):
        read(path)
    style = read(path, question="style", item="sample")
    assert cast(style) == {(1, "c", 2)}
    assert any("1 failed answer" in note for note in style.notes)
    assert cast(read(path, sources=["d"], item="sample")) == {(1, "d", 1), (2, "d", 0)}
    with pytest.raises(InputError, match="names 'e'"):
        read(path, sources=["e"])


def test_inspect_graders_are_named_and_a_panel_is_split(save):
    one = sample(1, qa="I", qa1="C")
    one["scores"]["qa1"]["metadata"] = {"panel": {"votes": ["C", "I"], "size": 2}}
    scorers = [{"name": "qa", "options": {"model": m}} for m in ({"model": "x"}, ["y", "z"])]
    votes = read(save("log.json", inspect_log(one, scorers=scorers)), item="sample")
    assert cast(votes) == {(1, "qa (x)", "I"), (1, "qa1 #1 (y)", "C"), (1, "qa1 #2 (z)", "I")}


def eval_archive(samples, header="header.json", module=zipfile, method=zipfile.ZIP_DEFLATED):
    with module.ZipFile(data := io.BytesIO(), "w", method) as archive:
        archive.writestr(header, json.dumps({"eval": INSPECT["eval"]}))
        for one in samples:
            archive.writestr(f"samples/{one['id']}_epoch_{one['epoch']}.json", json.dumps(one))
    return data.getvalue()


@pytest.fixture
def read_archive(tmp_path):
    def write_and_read(data):
        (tmp_path / "run.eval").write_bytes(data)
        return read(tmp_path / "run.eval")

    return write_and_read


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("header", ["header.json", "_journal/start.json"])
def test_inspect_archives_take_the_last_run_of_a_sample(save, read_archive, header):
    data = eval_archive([sample(1, a="I", b="C"), *INSPECT["samples"]], header)
    assert cast(read_archive(data)) == cast(read(save("log.json", INSPECT)))


def test_a_folder_of_inspect_logs(save, tmp_path):
    (tmp_path / "m.eval").write_bytes(eval_archive(INSPECT["samples"]))
    save("n.json", inspect_log(sample(1, a="C", b="C"), model="n"))
    votes = read(tmp_path)
    assert (votes.details["system"].tolist(), votes.sources.tolist()) == ([*"mmn"], [*"ab"])
    save("o.json", inspect_log(sample(1, a=7, b=8), model="o"))
    with pytest.raises(InputError, match="with one question"):
        read(tmp_path)


def test_inspect_archives_with_zstandard(save, read_archive):
    module = (
        zipfile if sys.version_info >= (3, 14) else pytest.importorskip("backports.zstd.zipfile")
    )
    data = eval_archive(INSPECT["samples"], module=module, method=module.ZIP_ZSTANDARD)
    assert cast(read_archive(data)) == cast(read(save("log.json", INSPECT)))


def test_archives_that_are_other_damaged_or_too_large(read_archive, monkeypatch):
    other = zipfile.ZipFile(io.BytesIO(eval_archive(INSPECT["samples"], "other.json")))
    assert exports.recognise_archive(other, "other.zip", {}) is None
    data = eval_archive(INSPECT["samples"], method=zipfile.ZIP_STORED)
    with pytest.raises(InputError, match=r"1_epoch_2\.json in run\.eval is damaged"):
        read_archive(data.replace(b"Reply 2", b"Reply 3"))
    monkeypatch.setattr("adjudge.io.files.MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="over 100 bytes"):
        read_archive(data)


def test_promptfoo_graders_are_sources(save):
    report = {"evalId": "e", "results": {"version": 3, "prompts": [{}], "results": PROMPTFOO}}
    for path in save("results.json", report), save("results.jsonl", PROMPTFOO):
        votes = read(path)
        assert cast(votes) == {("x", "a", True), ("x", "b", False), ("y", "a", False)}
        assert {name: set(votes.details[name]) for name in ("system", "prompt", "text")} == {
            "system": {"echo"},
            "prompt": {'{"land": "Peru"}'},
            "text": {"Input: Capital of Peru?\n\nOutput: Lima"},
        }


def test_promptfoo_errors_are_no_verdicts():
    broken = graded("b", False, metadata={"graderError": True})
    members = [graded(grader, None)["assertion"] for grader in "ab"]
    unanswered = output("y", **{"assert": [{"type": "assert-set", "assert": members}]})
    votes = load_votes([output("x", graded("a", True), broken), unanswered])
    assert (cast(votes), votes.n_items) == ({("x", "a", True)}, 2)
    assert any("2 from 'b' and 1 from 'a'" in note for note in votes.notes)


def test_promptfoo_assertions_that_ask_different_things():
    script, part = {"type": "python", "metric": "form"}, {"pass": False}
    members = [graded(None, False, "Is kind"), {"pass": True, "assertion": {"type": "is-json"}}]
    components = [
        graded("a", True),
        graded("a", False),
        {"pass": True, "assertion": script, "componentResults": [part]},
        part | {"assertion": script},
        {"pass": False, "componentResults": members},
        *members,
    ]
    results = [output("x", *components, options={"provider": "usual"})]
    expected = {
        "llm-rubric Is right": {("x", "a", True), ("x", "a #2", False)},
        "llm-rubric Is kind": {("x", "usual", False)},
        "form": {("x", "python", True)},
        "is-json": {("x", "is-json", True)},
    }
    assert {asked: cast(load_votes(results, question=asked)) for asked in expected} == expected
    with pytest.raises(InputError, match="several questions"):
        load_votes(results)


def test_promptfoo_tests_may_each_have_their_own_rubric():
    votes = load_votes([output(name, graded("a", True, f"Names {name}")) for name in "xy"])
    assert cast(votes) == {("x", "a", True), ("y", "a", True)}


def test_workbook_errors_are_counted_and_merged_cells_filled_down(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "votes.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:C1", "Our votes")
        sheet.write_row("A2", ["item", "source", "label"])
        sheet.merge_range("A3:A5", "i")
        sheet.merge_range("A6:A7", "j")
        sheet.write_column("B3", [*"abcab"])
        sheet.write_column("C3", [*"xyxxy"])
        sheet.write_formula("C5", "=NA()", None, "#N/A")
    votes = read(path)
    assert cast(votes) == {("i", "a", "x"), ("i", "b", "y"), ("j", "a", "x"), ("j", "b", "y")}
    assert "Filled 3 merged cells from the row above." in votes.notes
    assert any("1 failed answer" in note for note in votes.notes)


def test_a_judge_that_fails_and_retries(save):
    verdicts = [("a", "$ERROR$"), ("a", "tie"), ("b", "__invalid__"), ("c", None)]
    votes = read(save("j.jsonl", [{"id": 1, "judge": j, "verdict": v} for j, v in verdicts]))
    assert cast(votes) == {(1, "a", "tie")}
    assert "Left out 2 failed answers: 1 from 'a' and 1 from 'b'." in votes.notes


def test_a_list_of_judgments_in_each_record(save):
    said = [{"id": 9, "judge": judge, "verdict": label} for judge, label in ("ax", "by")]
    records = [{"id": 1, "label": "z", "runs": said}, {"id": 2, "label": "z", "runs": []}]
    votes = read(save("j.jsonl", records))
    assert (cast(votes), votes.n_items) == ({(1, "a", "x"), (1, "b", "y")}, 2)


def test_judges_nested_in_a_record(save):
    records = [
        {"id": n, "votes": {"a": "yes", "b": label}} for n, label in enumerate(["yes", "no"])
    ]
    assert read(save("j.jsonl", records)).sources.tolist() == ["votes.a", "votes.b"]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.sampled_from([LABEL_STUDIO, PRODIGY, ARGILLA, FASTCHAT, WRENCH, INSPECT, PROMPTFOO]),
    st.data(),
)
def test_edited_exports_are_read_or_refused(save, export, data):
    node = edited = json.loads(json.dumps(export))
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = data.draw(
        st.sampled_from([None, "", "x", 0.5, 2**70, True, [], [[1], 2], {"a": {}}])
    )
    try:
        votes = read(save("edited.json", edited))
    except InputError:
        return
    assert len(cast(votes)) == votes.n_votes

import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adjudge import InputError, read
from adjudge.io import load_votes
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
@given(st.sampled_from([LABEL_STUDIO, PRODIGY, ARGILLA, FASTCHAT, WRENCH]), st.data())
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

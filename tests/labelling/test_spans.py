import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import adjudge
from adjudge import InputError
from adjudge.cli import app
from adjudge.losses import SpanF1

LOSS = {"loss": "span-f1"}
TEXTS = ["Ada Lovelace saw New York.", "Nothing here.", "😀 Bob met Bob in Rome"]
SPANS = [[(0, 12, "PER"), (17, 25, "LOC")], [], [(2, 5, "PER"), (10, 13, "PER"), (17, 21, "LOC")]]
SLOPPY = [[(0, 3, "PER"), (17, 25, "LOC")], [], [(2, 5, "PER"), (17, 21, "LOC")]]
PEOPLE = {"ann": SPANS, "bob": SPANS, "cy": SLOPPY}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, records):
    lines = [records] if name.endswith(".json") else records
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(map(json.dumps, lines)))
    return name


def read_lines(name):
    return list(map(json.loads, Path(name).read_text().splitlines()))


def marks(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [t]} for a, b, t in spans]


def studio(people=PEOPLE):
    def work(who, row):
        names = {"from_name": "ner", "to_name": "doc", "type": "labels"}
        result = [{**names, "value": one} for one in marks(TEXTS[row], people[who][row])]
        return {"completed_by": who, "result": result}

    return [
        {
            "id": 7 + row,
            "data": {"by": "x", "body": text},
            "annotations": [work(w, row) for w in people],
        }
        for row, text in enumerate(TEXTS)
    ]


def prodigy():
    return [
        {
            **{"text": text, "_input_hash": row, "_task_hash": 9 * row + len(who)},
            **{"_view_id": "ner_manual", "_annotator_id": who, "answer": "accept"},
            "spans": [{"start": a, "end": b, "label": t} for a, b, t in spans[row]],
        }
        for who, spans in PEOPLE.items()
        for row, text in enumerate(TEXTS)
    ]


def doccano(key="label"):
    def span(a, b, t):
        return [a, b, t] if key == "label" else {"start_offset": a, "end_offset": b, "label": t}

    with zipfile.ZipFile("doccano.zip", "w") as archive:
        for who, spans in PEOPLE.items():
            lines = [
                {"id": row, "text": text, key: [span(*one) for one in spans[row]], "Comments": []}
                for row, text in enumerate(TEXTS)
            ]
            archive.writestr(f"{who}.jsonl", "\n".join(map(json.dumps, lines)))
    return "doccano.zip"


def studio_csv():
    rows = [
        {
            "id": row,
            "annotator": who,
            "annotation_id": f"{who}{row}",
            "created_at": "",
            "text": text,
        }
        | {"ner": json.dumps(marks(text, spans[row])) if spans[row] else ""}
        for row, text in enumerate(TEXTS)
        for who, spans in PEOPLE.items()
    ]
    pd.DataFrame(rows).to_csv("studio.csv", index=False)
    return "studio.csv"


def file_for_each():
    """Prodigy names no annotator unless the sessions had names."""
    for who in PEOPLE:
        own = [line for line in prodigy() if line.pop("_annotator_id") == who]
        save(f"sets/{who}.jsonl", own)
    return "sets"


def wide():
    return pd.DataFrame({"text": TEXTS, **PEOPLE})


def by_words():
    said = ["PER: Ada Lovelace; LOC: New York", "none", "PER: Bob\nLOC: Rome"]
    return pd.DataFrame({"text": TEXTS, "ann": said, "bob": said, "cy": map(json.dumps, SLOPPY)})


FORMS = {
    "Label Studio": lambda: save("studio.json", studio()),
    "Label Studio's CSV": studio_csv,
    "Prodigy": lambda: save("prodigy.jsonl", prodigy()),
    "Prodigy, a file for each": file_for_each,
    "doccano": doccano,
    "doccano with relations": lambda: doccano("entities"),
    "a frame": wide,
    "words": by_words,
    "nested lists": lambda: [list(votes) for votes in zip(*PEOPLE.values(), strict=True)],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_spans(form):
    result = adjudge.label(FORMS[form](), **LOSS)
    assert (result.labels.tolist(), result.n_votes) == (SPANS, 9)


def test_label_studio_gets_its_own_names_back():
    adjudge.label(save("studio.json", studio()), **LOSS).write("out.json")
    task = json.loads(Path("out.json").read_text())[0]
    first = task["predictions"][0]["result"][0]
    assert (task["data"]["body"], first["from_name"], first["to_name"]) == (TEXTS[0], "ner", "doc")
    assert first["value"] == marks(TEXTS[0], SPANS[0])[0]
    assert adjudge.label("out.json", **LOSS).labels.tolist() == SPANS


def test_json_lines_follow_the_tool_that_was_read():
    adjudge.label(save("prodigy.jsonl", prodigy()), **LOSS).write("a.jsonl")
    assert read_lines("a.jsonl")[0]["spans"][1] == {"start": 17, "end": 25, "label": "LOC"}
    result = adjudge.label(doccano(), **LOSS)
    result.write("b.jsonl")
    assert read_lines("b.jsonl")[0]["label"] == [[0, 12, "PER"], [17, 25, "LOC"]]
    result.write("c.jsonl", format="prodigy")
    assert read_lines("c.jsonl")[1]["spans"] == []
    with pytest.raises(InputError, match="CoNLL needs tokens"):
        result.write("d.conll")
    assert not Path("d.conll").exists()


@pytest.mark.parametrize("name", ["out.json", "out.jsonl", "out.csv", "out.parquet"])
def test_written_labels_can_be_certified_but_are_no_gold(name):
    votes = save("studio.json", studio())
    adjudge.label(votes, **LOSS).write(name)
    found = adjudge.certify(name, {7: SLOPPY[0]}, **LOSS)
    assert (found.estimate, found.n_covered) == (0.5, 2)
    with pytest.raises(InputError, match=r"origin is 'model'|no finished answers|no answers"):
        adjudge.label(votes, name, **LOSS)


def test_offsets_in_utf16_move_onto_their_words():
    tasks = studio()
    for result in (r for work in tasks[2]["annotations"] for r in work["result"]):
        result["value"]["start"] += 1
        result["value"]["end"] += 1
    result = adjudge.label(tasks, **LOSS)
    assert result.labels.tolist() == SPANS
    assert "Moved 8 spans onto the words quoted." in result.notes


def test_blanks_are_trimmed_and_the_longest_of_overlapping_spans_stays():
    spans = [(0, 13, "PER"), (0, 3, "PER"), (16, 25, "LOC"), (17, 25, "LOC")]
    result = adjudge.label(pd.DataFrame({"text": TEXTS[:1], "a": [spans], "b": [spans]}), **LOSS)
    assert result.labels[0] == SPANS[0]
    assert "Trimmed blanks from 4 spans." in result.notes
    assert any("2 spans gave way" in note for note in result.notes)


def test_an_export_is_gold_only_for_the_same_texts():
    votes, checked = save("studio.json", studio()), studio({"boss": SLOPPY})
    assert adjudge.label(votes, save("checked.json", checked[:1]), **LOSS).labels[0] == SLOPPY[0]
    save("renumbered.json", [{**checked[2], "id": 7}])
    with pytest.raises(InputError, match="another text") as refusal:
        adjudge.label(votes, "renumbered.json", **LOSS)
    (remedy,) = refusal.value.remedies.values()
    assert adjudge.label(votes, "renumbered.json", **LOSS, **remedy).labels[2] == SLOPPY[2]


@pytest.mark.parametrize("form", ["Label Studio", "Label Studio's CSV", "Prodigy"])
def test_without_the_loss_the_refusal_offers_it(form):
    with pytest.raises(InputError, match="loss='span-f1'"):
        adjudge.label(FORMS[form]())


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([(0, 99, "PER")], "ends at 99"),
        ([(5, 2, "PER")], "no list of spans"),
        ([(0.5, 2, "PER")], "no list of spans"),
        ([(0, 2, None)], "no list of spans"),
        ("PER: Eve", "not in the text"),
    ],
)
def test_bad_spans_are_refused(cell, message):
    with pytest.raises(InputError, match=message):
        adjudge.label(wide().assign(cy=[cell, [], []]), **LOSS)


def test_classes_choose_the_types():
    with pytest.raises(InputError, match="unlisted='abstain'"):
        adjudge.label(wide(), classes=["LOC"], **LOSS)
    result = adjudge.label(wide(), classes=["LOC"], unlisted="abstain", **LOSS)
    assert result.labels.tolist() == [[(17, 25, "LOC")], [], [(17, 21, "LOC")]]


def test_conll_files_are_matched_by_their_tokens():
    ada, rome = "Ada N B-PER\nLovelace N I-PER\n# N O\n", "Rome N B-LOC\nfell V O\n"
    Path("ner").mkdir()
    Path("ner/ann.conll").write_text(f"-DOCSTART- -X- O\n\n{ada}\n{rome}")
    Path("ner/bob.txt").write_text(f"# sent_id = 1\n{rome}\n\n{ada}".replace("\n", "\r\n"))
    Path("ner/cy.conll").write_text(ada.replace("I-PER", "O"))
    Path("checked.conll").write_text("Rome\tS-ORG\nfell\tO\n")
    result = adjudge.label("ner", "checked.conll", **LOSS)
    assert (result.n_items, result.n_votes, result.n_gold) == (2, 5, 1)
    result.write("out.conll")
    expected = "Ada\tB-PER\nLovelace\tI-PER\n#\tO\n\nRome\tB-ORG\nfell\tO\n\n"
    assert Path("out.conll").read_text() == expected
    result.write("out.jsonl", format="doccano")
    first = read_lines("out.jsonl")[0]
    assert (first["text"], first["label"]) == ("Ada Lovelace #", [[0, 12, "PER"]])
    assert adjudge.label("ner", loss="chain").labels[1] == ["B-LOC", "O"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("Ada B-PER\nwrote\n", "Line 2 of a.conll"), ("Ada B-PER B-PER\n", "last two fields")],
)
def test_bad_conll_is_refused(text, message):
    Path("a.conll").write_text(text)
    with pytest.raises(InputError, match=message):
        adjudge.label("a.conll", **LOSS)


def test_lists_of_tokens_can_be_written():
    votes = pd.DataFrame({"tokens": [["Ada", "ran"]], "a": ["B-PER O"], "b": ["B-PER O"]})
    result = adjudge.label(votes, **LOSS)
    result.write("out.conll")
    result.write("out.jsonl", format="doccano")
    assert Path("out.conll").read_text() == "Ada\tB-PER\nran\tO\n\n"
    assert read_lines("out.jsonl")[0]["label"] == [[0, 3, "PER"]]


def entities(tags):
    """A plain reading of any of the schemes."""
    found, is_open = [], False
    for at, tag in enumerate(tags):
        letter, _, name = tag.partition("-")
        if is_open and letter in "IE" and found[-1][2] == name:
            found[-1][1] = at + 1
        elif tag != "O":
            found.append([at, at + 1, name])
        is_open = letter in "BI"
    return set(map(tuple, found))


TAGS = st.sampled_from(["O", "B-a", "I-a", "E-a", "S-a", "B-b", "I-b"])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=2, max_size=6), min_size=2, max_size=4))
def test_tags_in_any_scheme_cost_what_their_entities_do(sentences):
    said, true = ([[pair[side] for pair in one] for one in sentences] for side in (0, 1))
    result = adjudge.label([[tags] for tags in said], method="majority", **LOSS)
    assert list(map(entities, result.labels)) == list(map(entities, said))
    task = adjudge.label([[tags] for tags in said], true, classes=["a", "b"], **LOSS).task
    costs = task.losses(task.evidence.votes, task.answers(task.votes.gold))
    assert costs == pytest.approx(SpanF1()([*map(entities, said)], [*map(entities, true)]))


def simulated(n, share, seed=0):
    """Items × (the truth, then three sources), where this share of the items has entities."""
    rng = np.random.default_rng(seed)

    def noisy(truth):
        kept = [(a, b + int(rng.random() < 0.1), t) for a, b, t in truth if rng.random() < 0.8]
        return kept + [(40, 44, "PER")] * (rng.random() < 0.03)

    both = [(0, 5, "PER"), (10, 15, "LOC")]
    truths = [both[: rng.integers(1, 3)] * (rng.random() < share) for _ in range(n)]
    return [[noisy(truth) for _ in range(3)] for truth in truths], truths


def some_gold(truths, n, seed=0):
    return {
        int(row): truths[row] for row in np.random.default_rng(seed).permutation(len(truths))[:n]
    }


def error(labels, truths):
    pairs = [(set(a), set(b)) for a, b in zip(labels, truths, strict=True) if a or b]
    return np.mean([1 - 2 * len(a & b) / (len(a) + len(b)) for a, b in pairs])


def test_marking_nothing_certifies_nothing_however_rare_the_entities():
    true = [["B-PER" if row % 30 == 0 else "O", *"OOOO"] for row in range(1500)]
    gold, blank = some_gold(true, 300), [list("OOOOO")] * len(true)
    assert adjudge.certify(blank, gold, loss="chain").bound < 0.05
    assert adjudge.certify(blank, gold, **LOSS).bound == 1
    result = adjudge.label([[tags, tags] for tags in blank], gold, max_error=0.2, **LOSS)
    assert (result.certificate.bound, result.accepted.sum()) == (1, 300)


@pytest.mark.parametrize("share", [0.2, 0.9])
def test_the_certificate_covers(share):
    votes, truths = simulated(400, share)
    labels, held, slack = [one[0] for one in votes], [], []
    for seed in range(40):
        gold = some_gold(truths, 150, seed)
        found = adjudge.certify(labels, gold, confidence=0.8, seed=seed, **LOSS)
        rest = [row for row in range(400) if row not in gold]
        slack.append(found.bound - error([labels[r] for r in rest], [truths[r] for r in rest]))
        held.append(slack[-1] >= 0)
    assert np.mean(held) >= 0.8
    assert np.mean(slack) < (0.1 if share > 0.5 else 0.25)


def test_the_whole_pipeline():
    votes, truths = simulated(1500, 0.7)
    gold = some_gold(truths, 400)
    result = adjudge.label(votes, gold, max_error=0.15, **LOSS)
    truths, rest = pd.Series(truths).to_numpy(), ~result.is_gold
    true_error = error(result.labels[rest], truths[rest])
    assert true_error < result.certificate.bound < error([one[0] for one in votes], truths)
    assert "entity error" in str(result.certificate)
    accepted = result.accepted & rest
    assert accepted.sum() > 300 and error(result.labels[accepted], truths[accepted]) < 0.15
    small_audit = adjudge.label(votes, dict(list(gold.items())[:100]), **LOSS)
    assert small_audit.labels_needed(small_audit.certificate.bound - 0.02) > 0

    audited = result.fit.audit.gold.rows
    made = result.model.predict(votes)
    said, true = ({(r, *s) for r in audited for s in x[r] if s[2] == "LOC"} for x in (made, truths))
    places = result.class_bounds().set_index("class").loc["LOC"]
    assert (places.precision, places.recall) == (
        len(said & true) / len(said),
        len(said & true) / len(true),
    )
    assert 0.7 < places.recall_low < places.recall

    result.save("model.adjudge")
    assert adjudge.load("model.adjudge").predict(votes).tolist() == made.tolist()
    assert adjudge.load("model.adjudge").predict([[[], [], None]]).tolist() == [[]]
    result.report("report.html")
    assert "the lower limits are estimates" in Path("report.html").read_text()


def test_the_command_line_and_a_filled_sheet(capsys):
    def run(line):
        app(f"{line} --loss span-f1".split(), standalone_mode=False)
        return capsys.readouterr().out

    save("studio.json", studio())
    run("next studio.json --purpose audit -n 2 --out todo.csv")
    answers = dict(zip(TEXTS, by_words()["ann"], strict=True))
    sheet = pd.read_csv("todo.csv", encoding="utf-8-sig")
    sheet.assign(label=sheet["text"].map(answers)).to_csv("todo.csv", index=False)
    printed = run("label studio.json --gold todo.csv --out out.jsonl --format prodigy --json")
    assert json.loads(printed)["certificate"]["estimate"] == 0
    assert len(read_lines("out.jsonl")[2]["spans"]) == 3
    assert "likely over" in run("label studio.json --gold todo.csv --out out.json")
    run("label studio.json --report report.html")
    assert "PER: Bob; PER: Bob; LOC: Rome" in Path("report.html").read_text()


def test_an_item_that_nobody_can_tell_counts_against_the_bound():
    votes, truths = simulated(400, 0.7)
    gold, labels = some_gold(truths, 100), [one[0] for one in votes]
    stuck = gold | dict.fromkeys(list(gold)[:10], "<cannot tell>")
    known, worse = (adjudge.certify(labels, each, **LOSS) for each in (gold, stuck))
    assert worse.bound > known.bound + 0.08 and worse.n_covered == known.n_covered + 10
    known, worse = (adjudge.label(votes, each, max_error=0.3, **LOSS) for each in (gold, stuck))
    assert worse.certificate.bound > known.certificate.bound + 0.08

"""A table in parts must give what the same rows give in memory."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import adjudge
from adjudge import InputError
from adjudge.cli import app
from adjudge.io import dataset
from adjudge.tasks import classes

N = 1_500
CLASSES = np.array(["cat", "dog", "eel"], object)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Parts of a few thousand cells, and a sample that leaves most items out."""
    monkeypatch.setattr(dataset, "PART_CELLS", 3_000)
    monkeypatch.setattr(classes, "rows_needed", lambda n_items, *_: min(n_items, 500))


def wide_votes(text_ids=False):
    rng = np.random.default_rng(0)
    truth, ids = rng.integers(3, size=N), rng.permutation(10 * N)[:N]
    frame = pd.DataFrame({"id": [f"doc-{i}" for i in ids] if text_ids else ids})
    for name, skill in zip("abcde", (0.9, 0.7, 0.6, 0.5, 0.4), strict=True):
        said = CLASSES[np.where(rng.random(N) < skill, truth, rng.integers(3, size=N))]
        frame[name] = np.where(rng.random(N) < 0.8, said, None)
    known = rng.choice(N, 300, replace=False)
    return frame, dict(zip(frame["id"][known], CLASSES[truth[known]], strict=True))


def long_votes(order, text_ids=False):
    wide, gold = wide_votes(text_ids)
    long = wide.melt("id", var_name="worker", value_name="label").dropna()
    if order != "by worker":
        long = long.sort_values("id") if order == "by item" else long.sample(frac=1, random_state=0)
    return long.reset_index(drop=True), gold


def cut(frame, n_files=5):
    return [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), n_files)]


def saved(tmp_path, frames):
    (folder := tmp_path / "votes").mkdir()
    for number, frame in enumerate(frames):
        frame.to_parquet(folder / f"part.{8 + number}.parquet", index=False)
    (folder / "_SUCCESS").touch()
    (folder / ".part.8.parquet.crc").write_bytes(b"crc")
    return folder


def same_as_memory(path, frame, gold=None, notes=True, **options):
    ours, theirs = adjudge.label(path, gold, **options), adjudge.label(frame, gold, **options)
    assert len(ours.task.partitions.parts) > 1
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())
    pd.testing.assert_frame_equal(ours.sources, theirs.sources)
    assert ours.certificate == theirs.certificate
    assert ours.n_votes == theirs.n_votes
    assert not notes or repr(ours) == repr(theirs)
    return ours, theirs


@pytest.mark.parametrize("text_ids", [False, True])
def test_wide(tmp_path, text_ids):
    frame, gold = wide_votes(text_ids)
    frame["text"] = [f"Sentence number {row} of a text that is no vote" for row in range(N)]
    frame.loc[[3, 900, 1_400], "c"] = "$ERROR$", "$ERROR$", "Cat"
    frame.loc[1::3, [*"abcd"]] = None  # too hard to accept
    ours, theirs = same_as_memory(saved(tmp_path, cut(frame)), frame, gold, max_error=0.15)
    assert ours.certificate is not None and 300 < ours.accepted.sum() < N
    assert ours.fit.task.votes.n_items < N * 0.6
    np.testing.assert_allclose(ours.proba, theirs.proba)
    pd.testing.assert_frame_equal(ours.class_bounds(), theirs.class_bounds())
    for name, result in ("ours.csv", ours), ("theirs.csv", theirs):
        result.write(tmp_path / name)
    written = pd.read_csv(tmp_path / "ours.csv")
    pd.testing.assert_frame_equal(written, pd.read_csv(tmp_path / "theirs.csv"))


@pytest.mark.parametrize(
    ("order", "text_ids"), [("by item", True), ("by worker", False), ("shuffled", True)]
)
def test_long(tmp_path, order, text_ids):
    frame, gold = long_votes(order, text_ids)
    frame = pd.concat([frame, frame[:2]], ignore_index=True)  # repeats, far from their originals
    ours, _ = same_as_memory(saved(tmp_path, cut(frame, 7)), frame, gold)
    assert "Left out 2 repeated votes." in ours.notes


def test_numbered_workers_in_order_are_not_taken_for_votes(tmp_path):
    frame, _ = long_votes("by worker")
    frame = frame.assign(**{n: pd.factorize(frame[n])[0] for n in ("worker", "label")})
    same_as_memory(saved(tmp_path, cut(frame)), frame, method="majority")


def test_an_audit_that_may_grow_stops_at_the_same_gap(tmp_path):
    frame, _ = wide_votes()
    drawn = np.delete(adjudge.next_items(frame, n=90, purpose="audit"), 80)
    gold = pd.DataFrame({"item": drawn, "label": "cat", "purpose": "audit"})
    folder = saved(tmp_path, cut(frame))
    ours, _ = same_as_memory(folder, frame, gold, anytime=True, method="majority")
    assert ours.certificate.n_audit == 80


def test_one_large_file(tmp_path):
    frame, gold = long_votes("by item")
    frame.to_parquet(path := tmp_path / "votes.parquet", row_group_size=2_500)
    same_as_memory(path, frame, gold, method="dawid-skene")


def test_hive_partitions(tmp_path):
    frame, gold = long_votes("by worker")
    frame["worker"] = "judge/" + frame["worker"]
    frame.to_parquet(tmp_path / "long", partition_cols=["worker"], index=False)
    same_as_memory(tmp_path / "long", frame, gold)
    wide = wide_votes()[0].replace({"cat": 0, "dog": 1, "eel": 2}).astype(float)
    wide = wide.assign(shard=np.arange(N) // 500)
    wide.to_parquet(tmp_path / "wide", partition_cols=["shard"])
    result, _ = same_as_memory(tmp_path / "wide", wide, method="majority", sources=[*"abcde"])
    assert result.sources["source"].tolist() == adjudge.read(tmp_path / "wide").sources.tolist()


def test_files_that_differ(tmp_path):
    frame, gold = wide_votes()
    frame.loc[:299, "e"], frame.loc[300:599, "d"], frame.loc[N - 1, "a"] = None, None, "fox"
    parts = cut(frame)
    parts[0] = parts[0].drop(columns="e")
    parts[1] = parts[1].assign(d=np.nan)
    parts[2] = parts[2].iloc[:, ::-1].astype({"a": "category", "id": "int16"})
    parts[3] = parts[3].rename(columns={"b": "B"})
    folder = saved(tmp_path, [frame[:0], *parts, frame[:0]])
    (folder / "README.md").write_text("Votes")
    ours, _ = same_as_memory(folder, frame, gold, notes=False)
    assert ours.classes.tolist() == ["cat", "dog", "eel", "fox"]
    assert "README.md" in ours.notes[0] and "have 'e'" in ours.notes[1]


def test_one_value_far_down_counts_for_the_layout(tmp_path, monkeypatch):
    monkeypatch.setattr("adjudge.votes.partitioned.sample._SAMPLE_ROWS", 10)
    frame = wide_votes()[0].assign(flag=None, late=None)
    frame.loc[N - 7, ["flag", "late"]] = "check this", "cat"
    ours, _ = same_as_memory(saved(tmp_path, cut(frame)), frame, method="majority")
    assert ours.sources["source"].tolist() == [*"abcde", "late"]


@pytest.mark.parametrize("name", ["id", "tweet_id"])
def test_an_id_in_two_wide_files(tmp_path, monkeypatch, name):
    monkeypatch.setattr("adjudge.votes.partitioned.sample._SAMPLE_ROWS", 10)
    frame = wide_votes()[0].rename(columns={"id": name})
    frame = pd.concat([frame, frame[700:701]], ignore_index=True)
    ours, _ = same_as_memory(saved(tmp_path, cut(frame)), frame, method="majority")
    assert ours.n_items == N + (name != "id")


def test_a_file_for_each_source(tmp_path):
    frame, gold = wide_votes(text_ids=True)
    parts = [frame[["id", name]] for name in "abcde"]
    same_as_memory(saved(tmp_path, parts), pd.concat(parts, ignore_index=True), gold, notes=False)


@pytest.mark.parametrize("form", ["column", "file", "aligned", "folder"])
def test_gold_in_any_form(tmp_path, form):
    frame, known = wide_votes(text_ids=True)
    answers = frame["id"].map(known)
    table = pd.DataFrame({"item": [*known, "stranger"], "label": [*known.values(), "cat"]})
    gold = {"column": "checked", "aligned": answers.to_numpy(object)}.get(form, tmp_path / "g.csv")
    table.to_csv(tmp_path / "g.csv", index=False)
    if form == "column":
        frame = frame.assign(checked=answers, purpose=np.where(np.arange(N) < 200, "learn", None))
    elif form == "folder":
        (gold := tmp_path / "gold").mkdir()
        table.to_parquet(gold / "0.parquet")
    ours, _ = same_as_memory(saved(tmp_path, cut(frame)), frame, gold)
    assert ours.is_gold.sum() == 300


def test_questions_positions_and_costs(tmp_path):
    long, gold = long_votes("shuffled")
    both = pd.concat([long.assign(criterion="tone", label="rude"), long.assign(criterion="kind")])
    folder = saved(tmp_path, cut(both))
    costs = adjudge.losses.Costs(1 - np.eye(4), classes=[*CLASSES, "fox"])
    same_as_memory(folder, both, gold, question="kind", loss=costs)
    with pytest.raises(InputError, match="several questions"):
        adjudge.label(folder)
    frame = wide_votes()[0].drop(columns="id")
    frame.to_parquet(tmp_path / "plain.parquet")
    same_as_memory(tmp_path / "plain.parquet", frame, {N - 1: "cat"}, method="majority")


@pytest.mark.parametrize(
    ("cell", "gold", "message"),
    [
        (("a", "n/a"), None, "could be a class"),
        (("id", None), None, r"row 300 of votes/part\.12\.parquet, but no item"),
        (("id", "doc-1"), {"DOC-1": "cat"}, "which have 'doc-1'"),
        (("id", "7"), {"nobody": "cat"}, "No item in the gold"),
        (("id", "7"), pd.DataFrame({"item": [7, 7], "label": ["cat", "dog"]}), "'7' has two"),
        (("id", "7"), ["cat"], "1,500 items, but 1 entries"),
        (("id", "7"), pd.Series({7: "cat"}, name="a"), "give that name as `gold`"),
    ],
)
def test_a_fault_in_the_last_row_is_found(tmp_path, cell, gold, message):
    frame = wide_votes(text_ids=True)[0]
    frame.loc[N - 1, cell[0]] = cell[1]
    with pytest.raises(InputError, match=message):
        adjudge.label(saved(tmp_path, cut(frame)), gold)


def test_folders_that_are_no_table(tmp_path):
    frame, _ = wide_votes()
    with pytest.raises(InputError, match="folder with no table"):
        adjudge.label(tmp_path)
    frame[:0].to_parquet(tmp_path / "empty.parquet")
    with pytest.raises(InputError, match="no rows"):
        adjudge.label(tmp_path)
    folder = saved(tmp_path, cut(frame))
    frame[["id"]].assign(label="cat").to_parquet(stray := folder / "labels.parquet")
    with pytest.raises(InputError, match=r"labels\.parquet has a column 'label'"):
        adjudge.label(folder)
    stray.write_bytes(stray.read_bytes()[:100])
    with pytest.raises(InputError, match=r"labels\.parquet is damaged"):
        adjudge.label(folder)
    stray.unlink()
    (folder / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake"):
        adjudge.label(folder)


def test_other_jobs_read_a_folder_whole_or_refuse(tmp_path, monkeypatch):
    frame, gold = wide_votes()
    folder = saved(tmp_path, cut(frame))
    drawn = [adjudge.next_items(votes, gold, n=5, purpose="audit") for votes in (folder, frame)]
    assert list(drawn[0]) == list(drawn[1])
    monkeypatch.setattr(dataset, "MAX_FOLDER_CELLS", N)
    with pytest.raises(InputError, match="all of votes in memory"):
        adjudge.label(folder, gold, method="pgmv")


def test_every_job_and_member_works_in_parts(tmp_path):
    frame, gold = wide_votes()
    folder, numbers = saved(tmp_path, cut(frame)), np.random.default_rng(0).normal(size=(N, 2))
    numbers[:, 0] += 3 * (frame["a"] == "cat")
    ours, theirs = same_as_memory(folder, frame, gold, features=numbers)
    assert np.array_equal(ours.votes.table.hot.toarray(), theirs.votes.table.hot.toarray())
    assert np.array_equal(ours.votes.gold.rows, theirs.votes.gold.rows)
    np.testing.assert_allclose(ours.expected_loss, theirs.expected_loss, atol=1e-4)
    applied = ours.model.predict(folder, features=numbers)
    assert np.array_equal(applied[~ours.is_gold], ours.labels[~ours.is_gold])
    pd.testing.assert_frame_equal(
        *(adjudge.prevalence(v, gold).to_frame() for v in (folder, frame))
    )
    assert np.array_equal(*(adjudge.next_items(votes, gold, n=5) for votes in (folder, frame)))
    in_one_file = dict.fromkeys(frame["id"][-200:], "cat")
    assert adjudge.label(folder, in_one_file).certificate is None


def test_models_and_commands(tmp_path):
    frame, gold = wide_votes()
    new = long_votes("shuffled")[0].replace({"worker": {"e": "new"}})
    folder = saved(tmp_path, cut(frame))
    new.to_parquet(path := tmp_path / "new.parquet")
    ours, theirs = (adjudge.LabelModel().fit(votes, gold) for votes in (folder, frame))
    np.testing.assert_allclose(ours.predict_proba(path), theirs.predict_proba(new))
    assert ours.score(folder, gold) == theirs.score(frame, gold)
    assert ours.drift(folder) is None and "drifted" in ours.drift(path)

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert not done.stderr  # no progress bar without a terminal
        return done.stdout

    model, out = tmp_path / "model", tmp_path / "out.parquet"
    assert "1,500 items" in run("label", folder, "--save", model)
    assert json.loads(run("label", folder, "--json"))["n_votes"] == len(new)
    assert "new to the model" in run("apply", model, path, "--out", out)
    assert pd.read_parquet(out)["label"].tolist() == adjudge.load(model).predict(new).tolist()


@pytest.mark.parametrize("name", [None, "photo"])
def test_an_index_that_some_files_store_as_a_range(tmp_path, name):
    frame, gold = wide_votes()
    gold = {row + 1: gold[item] for row, item in enumerate(frame.pop("id")) if item in gold}
    frame.index = pd.RangeIndex(1, N + 1, name=name)
    frame[:1_200].to_parquet(tmp_path / "0.parquet")
    frame[1_200:].to_parquet(tmp_path / "1.parquet", index=True)
    same_as_memory(tmp_path, frame, gold)


def test_metadata_items_and_replies(tmp_path):
    long, gold = long_votes("shuffled")
    long = long.assign(topic=long["id"] % 4, latency=np.arange(len(long)), language="en")
    long["label"] = "I say [[" + long["label"] + "]]"
    long.loc[len(long) - 1, "language"] = "fr"  # so that it varies within an item of one part only
    long.loc[[5, 4_000], ["id", "label"]] = None
    ids = long["id"].dropna().unique()
    items = pd.DataFrame({"id": [*ids[3:], -5], "title": [f"On {i}" for i in [*ids[3:], -5]]})
    options = {"parse": r"\[\[(\w+)\]\]", "items": items, "show": "title", "method": "majority"}
    ours, theirs = same_as_memory(saved(tmp_path, cut(long)), long, gold, notes=False, **options)
    assert ours.notes == theirs.notes and any("'language', where" in note for note in ours.notes)
    assert list(ours.to_frame())[-2:] == ["topic", "title"]
    assert ours.votes.shown == ("title",)


@pytest.mark.parametrize("with_ids", [False, True])
def test_lists_of_votes(tmp_path, with_ids):
    wide, _ = wide_votes()
    runs = [
        [{"judge": j, "verdict": row[j]} for j in "abc"]
        for row in wide.fillna("cat").to_dict("records")
    ]
    frame = pd.DataFrame({"id": wide["id"], "runs": runs, "n": 1, "m": 2, "k": 3})
    frame = frame if with_ids else frame.drop(columns="id").assign(j=4)
    same_as_memory(saved(tmp_path, cut(frame)), frame, method="majority")


@pytest.mark.parametrize("as_text", [False, True])
def test_ids_inside_structs_and_json(tmp_path, as_text):
    long, gold = long_votes("shuffled", text_ids=True)
    cells = [{"doc": {"key": item}} for item in long.pop("id")]
    long["about"] = list(map(json.dumps, cells)) if as_text else cells
    options = {"item": "about.doc.key", "method": "majority"}
    same_as_memory(saved(tmp_path, cut(long)), long, gold, **options)


def test_one_id_in_several_types_is_regrouped_as_one(tmp_path):
    long, gold = long_votes("shuffled")
    parts = cut(long.assign(file_index=7))
    parts[1] = parts[1].astype({"id": float})
    parts[2] = parts[2].assign(id=parts[2]["id"].astype(str) + "\t")
    ours = adjudge.label(saved(tmp_path, parts), gold, method="majority")
    theirs = adjudge.label(long, gold, method="majority")
    assert [float(item) for item in ours.items] == theirs.items.tolist()
    assert ours.labels.tolist() == theirs.labels.tolist()


def test_items_come_in_the_order_of_the_chosen_question(tmp_path):
    long, gold = long_votes("shuffled")
    both = pd.concat([long[::-1].assign(criterion="tone"), long.assign(criterion="kind")])
    same_as_memory(saved(tmp_path, cut(both)), both, gold, question="kind", method="majority")


def test_rows_in_order_are_not_regrouped(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "regroup_files", None)
    monkeypatch.setattr("adjudge.votes.partitioned.grouping._KEYS_AT_ONCE", 400)
    frame, gold = long_votes("by item", text_ids=True)
    same_as_memory(saved(tmp_path, cut(frame, 7)), frame, gold, method="majority")


@pytest.mark.parametrize(("prefix", "options"), [("", {}), ("judge", {"source": "file"})])
def test_files_named_after_their_sources(tmp_path, prefix, options):
    long, gold = long_votes("by worker")
    if prefix:
        long["worker"] = prefix + long["worker"].map(ord).astype(str).str.zfill(3)
    for name, rows in long.groupby("worker"):
        rows.drop(columns="worker").to_parquet(tmp_path / f"{name}.parquet", index=False)
    theirs = adjudge.label(long, gold, method="majority")
    for votes, given in (tmp_path, options), (adjudge.read(tmp_path, **options), {}):
        ours = adjudge.label(votes, gold, method="majority", **given)
        pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())
        pd.testing.assert_frame_equal(ours.sources, theirs.sources)


def test_a_growing_audit_with_items_that_nobody_could_tell(tmp_path):
    frame, _ = wide_votes(text_ids=True)
    items = adjudge.next_items(frame, n=80, purpose="audit")
    said = adjudge.label(frame).to_frame().set_index("item")["label"][items].to_numpy(copy=True)
    said[::20] = "<cannot tell>"
    gold = pd.DataFrame({"item": items, "label": said, "purpose": "audit", "anytime": "yes"})
    folder = saved(tmp_path, cut(frame))
    same_as_memory(folder, frame, gold, max_error=0.3)
    certificate = adjudge.label(folder, gold).certificate
    assert (certificate.n_audit, certificate.method) == (80, "confidence sequence")

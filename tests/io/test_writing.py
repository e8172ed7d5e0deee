import csv
import errno
import json
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import adjudge
from adjudge import InputError
from adjudge.io import (
    atomic_write,
    check_table_destination,
    load_labels,
    write_batches,
    write_table,
)
from adjudge.votes.column import CodedColumn

SUFFIXES = [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]
AWKWARD = ["007", "=1+1", "'=x", "-3", "@a", "+b", "a,b", 'q"q', "l\nm", "é;=2", "<r>x</r>", "NA"]
ONE_ROW = {"item": np.array([1]), "label": np.array(["a"])}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("classes", [[-2, 3], ["=no", "yes"], [0.5, 1.5]])
def test_ids_and_classes_come_back(tmp_path, suffix, classes):
    labels, confidence = np.resize(classes, len(AWKWARD)), np.linspace(0, 1, len(AWKWARD))
    columns = {"item": np.array(AWKWARD, object), "label": labels, "confidence": confidence}
    halves = [{n: c[rows] for n, c in columns.items()} for rows in (slice(5), slice(5, None))]
    write_batches(path := tmp_path / f"it's [1]{suffix}", iter(halves))
    back = load_labels(path)
    assert back.items.tolist() == AWKWARD
    assert back.classes[back.table.codes[:, 0]].tolist() == labels.tolist()
    np.testing.assert_allclose(back.details["confidence"], confidence)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_large_ids_blanks_and_mixed_labels(tmp_path, suffix):
    labels = np.array([1, "ask", None], object)
    write_table(path := tmp_path / f"t{suffix}", {"item": np.arange(3) + 2**62, "label": labels})
    back = load_labels(path, classes=[1, "ask"])
    assert list(map(int, back.items)) == [2**62, 2**62 + 1, 2**62 + 2]
    assert back.table.codes.tolist() == [[0], [1], [-1]]


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.lists(st.text("=+-@'\",;\t\r\n 1aé", min_size=1, max_size=6), min_size=1, max_size=5))
def test_any_text_stays_text_and_comes_back(tmp_path, texts):
    count = len(texts)
    columns = {"item": np.arange(count), "label": np.ones(count, int), "=text": texts}
    write_table(path := tmp_path / "t.csv", columns, kind="labels")
    assert load_labels(path).details["=text"].tolist() == texts
    with path.open(newline="", encoding="utf-8") as file:
        for cell in (cell.lstrip() for row in csv.reader(file) for cell in row):
            assert not cell.startswith(tuple("=+-@")) or cell[1:].isdigit()


def test_a_workbook_holds_no_formula(tmp_path):
    write_table(
        path := tmp_path / "t.xlsx", {"item": [*AWKWARD, "<r></r></is><f>1</f><is><r></r>"]}
    )
    with zipfile.ZipFile(path) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, suffix, fault):
    def batches():
        yield ONE_ROW
        raise fault

    (path := tmp_path / f"t{suffix}").write_text("old")
    with pytest.raises(InputError if isinstance(fault, OSError) else KeyboardInterrupt):
        write_batches(path, batches(), overwrite=True)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_overwritten(tmp_path, link):
    (votes := tmp_path / "votes.csv").write_text("old")
    link(votes, other := tmp_path / "other.csv")
    for path, source in (votes, votes), (other, votes), (votes, other):
        with pytest.raises(InputError, match="input"):
            write_table(path, ONE_ROW, inputs=[None, source], overwrite=True)
    assert votes.read_text() == "old"


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "model").touch(mode=0o600)
    with atomic_write(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("name", "cause"), [("t.doc", "format"), ("no/t.csv", "folder"), ("t.xlsx", "at most")]
)
def test_destinations_are_refused_before_the_work(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_table_destination(tmp_path / name, n_rows=2_000_000)


def test_text_formats_keep_types_names_and_odd_characters(tmp_path):
    columns = {
        "p_CO": np.array([0.1, np.nan, np.inf], np.float32),
        "p_Co": np.array([1, "ask", None], object),
        "it's; new": np.array(["a/b", 'q"\\\n', "\ud800"], object),
        "accepted": np.array([True, False, True]),
    }
    write_table(tmp_path / "t.jsonl", columns)
    rows = [(0.1, 1, "a/b", True), (None, "ask", 'q"\\\n', False), ("inf", None, "\\ud800", True)]
    lines = (tmp_path / "t.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [dict(zip(columns, row, strict=True)) for row in rows]
    write_table(tmp_path / "t.csv", columns)
    assert (tmp_path / "t.csv").read_text().splitlines()[:2] == [
        '"p_CO","p_Co","it\'s; new","accepted"',
        "0.1,1,a/b,True",
    ]
    with pytest.raises(InputError, match="differ only in case"):
        write_table(tmp_path / "t.parquet", columns)


@pytest.mark.parametrize(
    ("writer", "name"),
    [("write", "out.csv"), ("write", "out.xlsx"), ("save", "m"), ("report", "r.html")],
)
def test_only_our_own_unchanged_output_is_replaced(tmp_path, writer, name):
    write, path = getattr(adjudge.label([[0, 0], [1, 1], [0, 1]]), writer), tmp_path / name
    write(path)
    write(path)
    edited = path.read_bytes()[::-1]  # of the same size
    path.write_bytes(edited)
    with pytest.raises(InputError, match="`overwrite`"):
        write(path)
    assert path.read_bytes() == edited
    write(path, overwrite=True)
    assert path.read_bytes() != edited and list(tmp_path.iterdir()) == [path]


def test_one_kind_of_output_does_not_replace_another(tmp_path):
    result = adjudge.label(votes := [[0, 0], [1, 1], [0, 1]])
    adjudge.next_items(votes, out=tmp_path / "sheet.csv")
    result.write(tmp_path / "labels.csv")
    for write, name in (result.write, "sheet.csv"), (result.save, "labels.csv"):
        with pytest.raises(InputError, match="exists"):
            write(tmp_path / name)
    with pytest.raises(InputError, match="exists"):
        adjudge.next_items(votes, out=tmp_path / "sheet.csv")
    adjudge.next_items(votes, out=tmp_path / "sheet.csv", overwrite=True)


def test_a_file_saved_during_the_writing_survives(tmp_path):
    with pytest.raises(InputError, match="exists"), atomic_write(tmp_path / "t", kind="labels"):
        (tmp_path / "t").write_text("answers")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["answers"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_leaves_no_draft(tmp_path):
    script = (
        "import signal; from adjudge.io import write_batches\n"
        "def batches():\n"
        "    yield {'item': [1]}; signal.raise_signal(signal.SIGTERM); yield {'item': [2]}\n"
        "write_batches('t.parquet', batches())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (-signal.SIGTERM, b"", [])


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_standard_output_that_fails_gives_no_traceback():
    reader, closed = os.pipe()
    os.close(reader)
    for output, said in (os.open("/dev/full", os.O_WRONLY), "No space left"), (closed, ""):
        command = [sys.executable, "-m", "adjudge", "--version"]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
        os.close(output)
        assert done.returncode == 1 and said in done.stderr
        assert len(done.stderr.splitlines()) == len(said.splitlines())


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_blanks_and_times_in_every_kind_of_column(tmp_path, suffix):
    columns = {
        "word": CodedColumn(np.array([1, -1], np.int8), np.array(["a", "it's"], object)),
        "number": np.array([0.5, np.nan]),
        "nothing": np.array([None, None]),
        "late": np.array([None, "x"]),
        "day": np.array(["2020-01-02", "2021-03-04"], "M8[D]"),
    }
    write_table(path := tmp_path / f"t{suffix}", columns)
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
    back = read[suffix](path) if suffix in read else pd.read_json(path, lines=True)
    assert back.isna().to_numpy().tolist() == [[0, 0, 1, 1, 0], [1, 1, 1, 0, 0]]
    assert (back["word"][0], back["number"][0], str(back["day"][1])[:10]) == (
        "it's",
        0.5,
        "2021-03-04",
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_metadata_of_any_type_can_be_written(tmp_path, suffix):
    odd = [np.ones(2), pd.Timestamp(0), pd.Timedelta(1), b"\xff", {1}, "\ud800", 1j, object()]
    columns = {f"odd {at}": [value, None] for at, value in enumerate(odd)}
    columns |= {kind: np.ones(2, kind) for kind in ("f2", "u8", "m8[s]", "S1")}
    write_table(path := tmp_path / f"t{suffix}", {"item": [1, 2], "label": ["a", "b"], **columns})
    assert list(load_labels(path, label="label").details) == list(columns)

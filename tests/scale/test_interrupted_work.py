"""Ctrl-C and a full disk leave nothing behind, and no input is written over."""

import io
import itertools
import os
import resource
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest

import adjudge
from adjudge import InputError
from adjudge.io import dataset
from adjudge.labelling.labels import _Layout


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "PART_CELLS", 4_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    votes = pd.DataFrame(np.random.default_rng(0).integers(2, size=(4_000, 3)), columns=[*"abc"])
    (tmp_path / "votes").mkdir()
    votes.to_parquet(tmp_path / "votes" / "0.parquet")
    return tmp_path / "votes"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.parent.rglob("*")}


def with_room_for(n_bytes, job):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        job()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet"])
def test_while_writing(folder, monkeypatch, name):
    (out := folder.parent / name).write_text("earlier labels")
    before, result = contents(folder), adjudge.label(folder, method="majority")
    with pytest.raises(InputError, match="nothing was changed"):
        with_room_for(2_000, lambda: result.write(out, overwrite=True))
    assert contents(folder) == before

    batch, calls = _Layout.__call__, itertools.count()

    def interrupting(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return batch(*arguments)

    monkeypatch.setattr(_Layout, "__call__", interrupting)
    with pytest.raises(KeyboardInterrupt):
        result.write(out, overwrite=True)
    assert contents(folder) == before


def test_no_room_for_the_working_files(folder):
    before = contents(folder)
    with pytest.raises(InputError, match="set TMPDIR"):
        with_room_for(5_000, lambda: adjudge.label(folder))
    assert contents(folder) == before


def test_no_input_is_written_over(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    (folder.parent / "gold.csv").write_text("item,label\n0,1\n")
    (folder.parent / "few.csv").write_text("id,a,b\n0,1,0\n")
    before = contents(folder)
    large, small = (
        adjudge.label(votes, "gold.csv", method="majority")
        for votes in ("votes", adjudge.read("few.csv"))
    )
    monkeypatch.chdir(folder)
    wrong = [(large, "0.parquet"), (large, "new.parquet"), (large, "../gold.csv")]
    for result, name in (*wrong, (small, "../gold.csv"), (small, "../few.csv")):
        with pytest.raises(InputError, match="would change the input"):
            result.write(name)
    assert contents(folder) == before


def test_a_terminal_shows_progress(folder, monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    adjudge.label(folder, method="majority")
    assert "Reading" in terminal.getvalue() and not capsys.readouterr().out


def test_the_working_folder_goes_even_if_the_process_is_killed(tmp_path):
    script = (
        "import os; from adjudge.io.local_parts import working_folder\n"
        "with working_folder() as folder:\n"
        "    (folder / 'rows').touch(); print(folder, flush=True); os.kill(os.getpid(), 9)"
    )
    # The output ends only when the process that cleans up has ended too.
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert str(tmp_path) in done.stdout.decode() and not list(tmp_path.iterdir())


def test_no_room_to_regroup_the_rows(folder, monkeypatch):
    rows = np.random.default_rng(0).permutation(4_000)
    long = pd.DataFrame({"item": rows // 4, "worker": rows % 4, "label": rows % 3})
    long.to_parquet(folder / "0.parquet")
    before, regroup = contents(folder), dataset.regroup_files
    monkeypatch.setattr(
        dataset, "regroup_files", lambda *a: with_room_for(500, lambda: regroup(*a))
    )
    with pytest.raises(InputError, match="set TMPDIR"):
        adjudge.label(folder)
    assert contents(folder) == before

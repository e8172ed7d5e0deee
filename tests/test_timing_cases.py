"""The cases of benchmarks/timings still run, and cover the public names. Nothing is timed."""

import subprocess
import sys
from pathlib import Path

import pytest

from adjudge.cli import app

FOLDER = Path(__file__).parents[1] / "benchmarks" / "timings"
sys.path.insert(0, str(FOLDER))

from case import Command, find_cases, without_a_case  # noqa: E402

CASES = {f"{area}: {one.name}": one for area, cases in find_cases().items() for one in cases}


def test_every_public_name_and_command_has_a_case():
    assert without_a_case() == []


@pytest.mark.parametrize("name", CASES)
def test_case_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = CASES[name].prepare(CASES[name].size)
    if isinstance(job, Command):
        assert not app(job.words, standalone_mode=False)
    else:
        job()


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_the_command_prints_a_row():
    line = [sys.executable, FOLDER, "--only", "write`, csv", "--scales", "1"]
    row = subprocess.run(line, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
    name, size, seconds, megabytes, peer = row.strip("| ").split(" | ")[:5]
    assert (name, size, peer.split()[0]) == ("`write`, csv", "2,000 items", "pandas")
    assert float(seconds) > 0 <= float(megabytes)

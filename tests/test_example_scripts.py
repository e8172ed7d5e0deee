"""The scripts in examples/ run, with fewer repeats, and draw the figures that the manual shows."""

import runpy
from pathlib import Path

import pytest

from adjudge import study

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_script_runs(script, tmp_path, monkeypatch, capsys):
    if "torch" in script.stem:
        pytest.importorskip("torch")
    for name in ("learning_curves", "active_learning"):
        monkeypatch.setattr(study, name, with_few_repeats(getattr(study, name)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script.name])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
    figure = f"{script.stem}.png"
    assert (tmp_path / figure).exists() == (ROOT / "docs" / "img" / figure).exists()


def with_few_repeats(experiment):
    return lambda *given, **options: experiment(*given, **{**options, "repeats": 5})

"""Tables of attributes as people save them, and `adjudge zeroshot`."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from adjudge import InputError
from adjudge.cli import app
from adjudge.zeroshot import attribute_table, lower_bound

CLEAN = "animal,stripes,mane\nhorse,0.05,1\nzebra,0.9,1\ntiger,1,0\n"
CHANCES = [[0.05, 1], [0.9, 1], [1, 0]]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "animals.csv").write_text(CLEAN)
    return tmp_path / "animals.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Our animals\n\n;stripes;mane\nhorse;0,05;1\n\nzebra ;0,9;1\ntiger;1;0\n;;\n",
        "stripes,mane,Class,notes\n5%,yes,horse,brown\n90 %,TRUE,zebra,\n100%,no,tiger,big\n",
        ",class,stripes,mane\n0,horse,.05,1\n1,zebra,9e-1,1\n2,tiger,1,0\n",
    ],
)
def test_files_as_people_save_them(text, path):
    path.write_text(text)
    table = attribute_table(path)
    assert (table.classes, table.attributes) == (("horse", "zebra", "tiger"), ("stripes", "mane"))
    assert table.chances == pytest.approx(np.array(CHANCES))


def test_frames_name_their_classes(path):
    for frame in (pd.read_csv(path), pd.read_csv(path, index_col=0), pl.read_csv(path)):
        table = attribute_table(frame)
        assert (table.classes, table.chances.tolist()) == (("horse", "zebra", "tiger"), CHANCES)


def test_priors_and_percentages(path):
    path.write_text("class,prior,a\n7,0.75,80\n8,0.25,30\n")
    assert lower_bound(attribute_table(path, percent=True)).low == pytest.approx(0.225)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.9", "90"), r"'stripes' in row 3 of animals.csv is '?90.*--percent"),
        (CLEAN.replace("0.9", ""), "row 3 of animals.csv is blank"),
        (CLEAN.replace("0.9", "-1"), "between 0 and 1"),
        (CLEAN.replace("0.9", "nan"), "between 0 and 1"),
        (CLEAN.replace("tiger", "Horse"), "'horse' of row 2.*recurs"),
        (CLEAN.replace("tiger", ""), "No class is named in row 4"),
        (CLEAN.partition("\n")[2], "first row"),
        ("class,a\n", "no rows"),
        ("class,prior,a\nx,0.7,1\ny,0.7,0\n", "sum to 1"),
    ],
)
def test_bad_files_name_the_place(text, message, path):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        attribute_table(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lower_bound([0.1, 0.2]), "shape"),
        (lambda: lower_bound([[0.1], [np.nan]]), "between 0 and 1"),
        (lambda: lower_bound(np.zeros((2001, 1))), "2,000 classes"),
        (lambda: lower_bound(CHANCES, [0.5, 0.5]), "each of the 3"),
        (lambda: lower_bound(CHANCES, {0: 1}), "name each class"),
        (lambda: lower_bound(CHANCES, time_limit=0), "seconds"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_command_prints_writes_and_draws(path):
    out, plot = path.with_name("pairs.csv"), path.with_name("pairs.svg")
    flags = ["zeroshot", str(path), "--advise", "--out", str(out), "--plot", str(plot)]
    text = CliRunner().invoke(app, flags, catch_exceptions=False).output
    assert "below 5%" in text
    assert all(heading in text for heading in ("Confusable", "Needed", "Wanted"))
    assert pd.read_csv(out).iloc[0].tolist() == ["horse", "zebra", pytest.approx(0.075), "stripes"]
    assert "zebra" in plot.read_text()

    found = json.loads(CliRunner().invoke(app, ["zeroshot", str(path), "--json"]).output)
    assert found["low"] == found["high"] == pytest.approx(0.05)
    assert isinstance(CliRunner().invoke(app, [*flags[:4], str(path)]).exception, InputError)
    assert path.read_text() == CLEAN

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from adjudge import InputError
from adjudge.cli import app
from adjudge.study.table import read_examples

QUICK = ["--models", "least-squares,majority", "--sizes", "10,30", "--repeats", "5"]
HEADER = "id,weight,colour,remark,class"
ROWS = [
    f"{n},{n % 2 * 3 + n / 40},{['red', 'blue', 'grey'][n % 3]},seen on day {n},{'ab'[n % 2]}"
    for n in range(40)
]


def table(folder, lines):
    path = folder / "data.csv"
    path.write_text("\n".join(lines))
    return path


def run(*arguments):
    return CliRunner().invoke(app, ["curve", *map(str, arguments)], catch_exceptions=False).stdout


def test_prints_and_writes(tmp_path):
    out, plot = tmp_path / "curves.csv", tmp_path / "curves.svg"
    shown = run(table(tmp_path, [HEADER, *ROWS]), *QUICK, "--out", out, "--plot", plot)
    assert "majority. Worse: loss +0.5" in shown
    assert "'id' and 'remark'" in shown
    assert len(out.read_text().splitlines()) == 5
    assert "<svg" in plot.read_text()


def test_costs_are_matched_by_name(tmp_path):
    costs = tmp_path / "costs.csv"
    costs.write_text("true,B,A\nB,0,9\nA,4,0\n")
    found = json.loads(run(table(tmp_path, [HEADER, *ROWS]), *QUICK, "--costs", costs, "--json"))
    assert found["features"] == ["weight", "colour"]
    assert found["curves"][-1]["loss"] == 2  # always saying b costs 4 on half the rows


def test_the_cost_of_missing_a_class(tmp_path):
    found = json.loads(run(table(tmp_path, [HEADER, *ROWS]), *QUICK, "--costs", "a=9", "--json"))
    assert found["curves"][-1]["loss"] == 0.5  # always saying a costs 1 on half the rows


def test_a_spreadsheet_export_reads_like_the_clean_file(tmp_path):
    clean = read_examples(table(tmp_path, [HEADER, *ROWS]), {})
    lines = [line.replace(",", ";").replace(".", ",") for line in (HEADER.upper(), *ROWS)]
    lines[3] = lines[3].upper()
    messy = read_examples(table(tmp_path, [*lines, "", "40;1;red;unchecked;"]), {})
    np.testing.assert_array_equal(messy.X, clean.X)
    np.testing.assert_array_equal(messy.y, clean.y)
    assert "Left out 1 row without a class." in messy.notes


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([HEADER.replace("class", "kind"), *ROWS], [], "Name the column of classes"),
        ([HEADER, *ROWS], ["--label", "weight"], "are no classes"),
        ([HEADER, *ROWS, "40,heavy,red,,a"], [], "'heavy' in row 42"),
        ([HEADER, *(f'{n},"1,{n + 100}",red,,{n % 2}' for n in range(40))], [], "thousands"),
        ([HEADER, *ROWS], ["--loss", "absolute"], "numbers"),
        ([HEADER, *ROWS], ["--plot", "curves.doc"], ".png"),
        ([HEADER, *ROWS[:9]], [], "at least 20 rows"),
    ],
)
def test_bad_input_is_named(tmp_path, lines, options, message):
    with pytest.raises(InputError, match=message):
        run(table(tmp_path, lines), *options)

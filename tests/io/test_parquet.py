import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import adjudge
from adjudge.io import parquet
from adjudge.io.dataset import Dataset
from adjudge.votes.column import factorize


@pytest.fixture
def read(tmp_path):
    def read(**columns):
        pq.write_table(pa.table(columns), tmp_path / "votes.parquet")
        return adjudge.read(tmp_path / "votes.parquet")

    return read


def test_bytes_are_text_unless_they_are_binary(read):
    votes = read(id=[b"\xff\x01", b"\x00\t", b"c"], a=["é".encode(), b"y", None], b=[*"éyy"])
    assert votes.items.tolist() == ["0xff01", "0x0009", "c"]
    assert votes.classes[votes.table.codes[:2]].tolist() == [["é", "é"], ["y", "y"]]


def test_structs_are_spread_with_their_own_names(read):
    cells = [
        {"GPT": "x", "gpt": "y", "more": {"c": "x"}},
        None,
        {"GPT": "y", "gpt": "x", "more": {"c": "y"}},
    ]
    votes = read(
        id=[1, 2, 3], notes=[[{"n": 1}], [], None], votes=cells, Jury=[*"xyx"], jury=[*"xxy"]
    )
    assert votes.sources.tolist() == ["votes.GPT", "votes.gpt", "votes.more.c", "Jury", "jury"]
    assert votes.table.codes.tolist() == [[0, 1, 0, 0, 0], [-1, -1, -1, 1, 0], [1, 0, 1, 0, 1]]


@pytest.mark.parametrize("n_late", [1, 40])
def test_columns_of_few_words_keep_blanks_quotes_and_late_values(read, n_late):
    a = ["it's", "", None, "b"] * 13_000 + [f"late {n}" for n in range(n_late)]
    votes = read(id=list(range(len(a))), a=a, b=a)
    names = [*votes.classes, None]
    assert [names[code] for code in votes.table.codes[:, 0]] == [word or None for word in a]


def test_many_ids_are_coded_as_a_few_are(tmp_path):
    numbers = np.random.default_rng(0).integers(20_000, size=60_000)
    ids = np.array([None, "", *(f"é{n}" for n in range(2, 20_000))], object)[numbers]
    pq.write_table(pa.table({"id": ids}), path := tmp_path / "ids.parquet")
    column, (codes, distinct) = Dataset.at(path).whole()["id"], factorize(ids)
    assert isinstance(column, parquet._HashedTexts)
    assert np.array_equal(column.codes, codes)
    assert np.array_equal(column.distinct, distinct)


def test_ids_that_share_a_hash_stay_apart():
    column = parquet._HashedTexts(np.array(["a", "b", "a"], object), np.full(3, 7, np.uint64))
    assert column.codes.tolist() == [0, 1, 0]

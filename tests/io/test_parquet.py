import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import adjudge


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

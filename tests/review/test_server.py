import sys
from pathlib import Path

import pytest

from adjudge.cli import main
from adjudge.review.server import Page

OWN = {"Origin": "http://localhost"}


def post(page, action, headers=OWN, **body):
    path = f"/{page.token}/{action}"
    return page.app.test_client().post(path, json={"tab": "a", **body}, headers=headers)


def test_only_the_page_itself_is_answered(mail, start):
    mail(50)
    page = Page(start())
    client, row = page.app.test_client(), post(page, "view").json["question"]["row"]
    for path in ("/", "/form", "/static/page.js", f"/{page.token[:-1]}/form"):
        assert client.get(path).status_code == 404
    assert client.get(f"/{page.token}/form", headers={"Host": "other.test"}).status_code == 400
    said = {"row": row, "answer": "ham", "annotator": ""}
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://localhost:9"}):
        assert post(page, "answer", origin, **said).status_code == 403
    assert post(page, "answer", **{**said, "row": "1"}).status_code == 400
    assert "the classes are" in post(page, "answer", **{**said, "answer": "eggs"}).json["refusal"]
    assert not Path("gold.csv").exists()
    assert post(page, "answer", **said).json["n_answered"] == 1
    with client.get(f"/{page.token}/") as reply:
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'self'")


def test_the_page_is_told_no_vote_and_no_other_column(mail, start):
    mail(50, reason=["private"] * 50)
    reply = post(Page(start(learn=0)), "view")
    row = reply.json["question"]["row"]
    fields = [{"name": "text", "text": f"Mail {row}", "image": None}]
    assert reply.json["item"] == {"id": f"m{row}", "fields": fields}
    assert not any(word in reply.text for word in ("ham", "spam", "virus", "private"))


def test_pictures_come_only_from_the_folder(mail, start, tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for name in ("pictures/a.png", "pictures/notes.txt", "pictures/b.svg", "outside.png"):
        Path(name).write_text(name)
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    (folder / "notes.png").symlink_to(folder / "notes.txt")
    cells = ["a.png", "../outside.png", str(tmp_path / "outside.png"), "link.png", "notes.png"]
    cells += ["notes.txt", "b.svg", "missing.png", "x" * 5000 + ".png", ""]
    mail(10, photo=cells)
    session = start(show=["photo"], sources=["judge0", "judge1"])
    for images, served in ((folder, [0]), (None, [])):
        page = Page(session, images)
        replies = [page.app.test_client().get(f"/{page.token}/image/{r}/1") for r in range(11)]
        assert [row for row, reply in enumerate(replies) if reply.status_code != 404] == served
        assert all(replies[row].data == b"pictures/a.png" for row in served)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--gold gold.csv"),
        ("--gold gold.xlsx", "saved as CSV"),
        ("--gold votes.csv", "would change the input"),
        ("--gold labels.csv", "same name"),
        ("--gold g.csv --out mine.csv", "--overwrite"),
        ("--gold g.csv --max-error 0", "No audit can"),
        ("--gold g.csv --max-error 5", "Give a fraction"),
        ("--gold g.csv --by text --max-error 0.1", "--max-error is for labels"),
        ("--gold g.csv --positive ham", "--positive is for use with --by"),
    ],
)
def test_mistakes_are_refused_before_anyone_answers(mail, monkeypatch, capsys, flags, words):
    mail(50)
    Path("mine.csv").write_text("my work")
    line = f"adjudge review votes.csv --no-browser {flags}"
    monkeypatch.setattr(sys, "argv", line.split())
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 2 and words in capsys.readouterr().err

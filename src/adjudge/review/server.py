"""The page and its few requests, for a browser on this machine alone."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request, send_file
from waitress import create_server

from adjudge.errors import InputError
from adjudge.review.session import Session
from adjudge.tasks.parsing.kinds import Kind
from adjudge.tasks.parsing.text import as_text
from adjudge.votes.column import Column, as_values
from adjudge.votes.ids import id_text

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp")  # an SVG can hold scripts
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Page:
    """The web application. Every address starts with a token that only the terminal is told.

    Attributes:
        closed: Set when someone has closed the review from the page.
    """

    def __init__(self, session: Session, images: Path | None = None, annotator: str = "") -> None:
        self.session, self.annotator, self.images = session, annotator, images and images.resolve()
        self.token, self.closed = secrets.token_urlsafe(24), threading.Event()
        self.app = app = Flask(__name__, static_url_path=f"/{self.token}/static")
        # Another site's name may be made to lead here, and then only Host gives it away.
        app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**20)
        app.before_request(_check_origin)
        app.after_request(_with_headers)
        app.get(f"/{self.token}/")(self.page)
        app.get(f"/{self.token}/form")(self.form)
        app.get(f"/{self.token}/image/<int:row>/<int:place>")(self.image)
        app.post(f"/{self.token}/<action>")(self.act)

    def page(self) -> Response:
        return self.app.send_static_file("page.html")

    def form(self) -> dict[str, Any]:
        job = self.session.job
        files = {"gold": self.session.file.path, **asdict(job.outputs)}
        return {
            **asdict(job.choices),
            "instructions": job.instructions,
            "teaches": job.teaches,
            "annotator": self.annotator,
            "files": {name: str(files[name]) for name in ("gold", "table", "report")},
        }

    def act(self, action: str) -> dict[str, Any]:
        """Do what the tab asks, and give all that it shows."""
        session, tab, refusal = self.session, _field("tab", str), ""
        try:
            match action:
                case "answer":
                    given = _field("answer", str | list)
                    text = given if isinstance(given, str) else as_text(given, Kind.SET)
                    session.answer(tab, _field("row", int), text, _field("annotator", str))
                case "undo":
                    session.undo(tab)
                case "finish":
                    session.finish()
                case "go-on":
                    session.go_on()
                case "leave":
                    session.leave(tab)
                    return {}
                case "close":
                    self.closed.set()
                    return {}
                case _ if action != "view":
                    abort(404)
        except InputError as error:
            refusal = error.message
        view = session.view(tab)
        item = view.question and self._item(view.question.row)
        return {**asdict(view), "item": item, "refusal": refusal}

    def _item(self, row: int) -> dict[str, Any]:
        (_, item), *cells = fields = self._fields(row)
        images = [
            self._picture(text) and f"image/{row}/{place}" for place, (_, text) in enumerate(fields)
        ]
        shown = [
            {"name": name, "text": text, "image": image}
            for (name, text), image in zip(cells, images[1:], strict=True)
        ]
        by_id = [{"name": "", "text": item, "image": images[0]}] if images[0] else []
        return {"id": item, "fields": [*by_id, *shown]}

    def _fields(self, row: int) -> list[tuple[str, str]]:
        """The id, and each shown column. An item with a row for each token has them joined."""
        job = self.session.job
        fields = [("", id_text(job.items[row]))]
        for name, cells in job.shown_cells(row).items():
            column = Column(cells)
            texts = [str(cell) for cell in as_values(cells[column.codes >= 0])]
            fields.append((name, " ".join(texts if len(set(texts)) > 1 else texts[:1])))
        return fields

    def image(self, row: int, place: int) -> Response:
        """The browser names a cell, and never a path."""
        fields = self._fields(row) if row < len(self.session.job.items) else []
        if place >= len(fields) or (path := self._picture(fields[place][1])) is None:
            abort(404)
        return send_file(path)

    def _picture(self, cell: str) -> Path | None:
        """The picture that a cell names, if it lies in the folder once links are followed."""
        if self.images is None or not cell.lower().endswith(_PICTURES):
            return None
        try:
            path = (self.images / cell).resolve()
            is_inside = path.is_relative_to(self.images) and path.suffix.lower() in _PICTURES
            return path if is_inside and path.is_file() else None
        except (OSError, ValueError, RuntimeError):  # text that is no path, or a loop of links
            return None

    @contextmanager
    def served(self, port: int = 0) -> Iterator[str]:
        """Serve the page and work out the figures, in other threads. Gives the address."""
        try:
            server: Any = create_server(self.app, host="127.0.0.1", port=port, threads=8)
        except OSError as error:
            raise InputError(f"`port` {port} cannot be used: {error.strerror}.") from error
        for job in (server.run, self.session.work):
            threading.Thread(target=job, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.effective_port}/{self.token}/"
        finally:
            self.session.close()
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(server.close)


def _field(name: str, kind: Any) -> Any:
    body = request.get_json()
    if not isinstance(body, dict) or not isinstance(body.get(name), kind):
        abort(400)
    return body[name]


def _check_origin() -> None:
    """Browsers name the page behind every POST, and behind any other site's script."""
    own = f"http://{request.host}"
    if request.headers.get("Origin", "" if request.method == "POST" else own) != own:
        abort(403)


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response

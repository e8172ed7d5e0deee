import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import adjudge

MARKUP = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }} &amp; </svg>"]
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


class Page(HTMLParser):
    def __init__(self, result, folder):
        super().__init__()
        self.path, self.tags, self.attributes, self.words = folder / "report.html", set(), {}, []
        result.report(self.path)
        self.feed(self.path.read_text(encoding="utf-8"))
        self.text, self.ids = " ".join("".join(self.words).split()), self.attributes["id"]

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        for name, value in attrs:
            self.attributes.setdefault(name, set()).add(value)

    def handle_data(self, data):
        self.words += [] if self.lasttag == "style" else [data]


@pytest.fixture
def hostile(sim):
    """A result in which every name and text is markup."""
    votes, gold, _ = sim.panel(400, 150)
    votes[:, 3], names = votes[:, 2], np.array([*MARKUP, None], object)
    ids = pd.Index([f"<i>{row}" for row in range(400)], name="item")
    frame = pd.DataFrame(names[votes], ids, [*(f"{m} judge" for m in MARKUP), "W" * 200])
    frame["text"] = [f"<iframe src=//x> \x1b[2J \u202e {row} {'w' * 500}" for row in range(400)]
    return adjudge.label(frame, pd.Series(names[gold], ids).dropna(), sources=list(frame)[:4])


def test_users_text_stays_text(hostile, tmp_path):
    page = Page(hostile, tmp_path)
    assert not page.tags & {"script", "img", "i", "iframe", "link", "a"}
    assert not page.attributes.keys() & {"src", "href", "onerror"}
    for words in (*MARKUP, f"{MARKUP[0]} judge", "<i>", r"<iframe src=//x> \x1b[2J \u202e"):
        assert words in page.text


def test_the_page_states_both_certificates(sim, tmp_path):
    result = adjudge.label(*sim.panel(1500, 400)[:2], max_error=0.1)
    page, certificate = Page(result, tmp_path), result.certificate
    for words in (certificate, certificate.assumption, result.acceptance.certificate):
        assert str(words) in page.text
    assert page.ids >= {"tradeoff", "calibration", "majority", "sources", "classes", "review"}
    assert f"{result.comparison.majority_loss:.1%}" in page.text
    assert f"≥ {int(100 * result.class_bounds().recall_low[0])}%" in page.text
    assert "new audit" in page.text and not re.search(r"\bnan\b|None", page.text)
    worst = np.where(result.is_gold, 1, result.confidence).argmin()
    assert f"{result.confidence[worst]:.0%} sure" in page.text


@pytest.mark.parametrize("gold", ["none", "hard", "unused"])
def test_nothing_is_promised_without_a_certificate(sim, tmp_path, gold):
    votes, random, truth = sim.panel(1000, 150)
    given = {"hard": sim.gold(truth, 150, votes[:, 0] != votes[:, 1]), "unused": random}
    page = Page(adjudge.label(votes, given.get(gold), certify=gold != "unused"), tmp_path)
    assert "No certificate" in page.text and "calibration" not in page.ids
    assert not re.search(r"[Cc]ertified|at most|% confidence|exact|≤|≥", page.text)
    assert ("not a random sample: the" in page.text) == (gold == "hard")


def test_costs_are_never_called_errors(sim, tmp_path):
    costs = adjudge.losses.Costs([[0, 1, 0.3], [9, 0, 0.3]], actions=["ask a person"])
    result = adjudge.label(*sim.panel(1000, 200, k=2)[:2], loss=costs)
    page = Page(result, tmp_path)
    assert str(result.certificate) in page.text and "ask a person" in page.text
    assert "labelled ask a person" in page.text and not re.search(r"person \d+% sure", page.text)
    assert "mean cost" in page.text and not re.search(r"\b[Ee]rror\b", page.text)


def test_a_worst_case_method_has_a_certificate_and_no_audit(sim, tmp_path):
    result = adjudge.label(*sim.panel(500, 150)[:2], method="minimax")
    page = Page(result, tmp_path)
    assert result.certificate.assumption in page.text and "audited item" not in page.text
    assert not page.ids & {"tradeoff", "calibration", "suspects"}


@pytest.mark.parametrize(
    ("votes", "gold"),
    [
        ([["a", "b"]], {0: "a"}),
        ([["a"], ["b"]], None),
        (np.full((30, 20), -1), {row: row % 2 for row in range(20)}),
    ],
)
def test_the_smallest_tables_make_a_page(tmp_path, votes, gold):
    page = Page(adjudge.label(votes, gold), tmp_path)
    assert "certificate" in page.ids and "nan" not in page.path.read_text(encoding="utf-8")


def test_a_report_replaces_only_a_page(sim, tmp_path):
    votes = tmp_path / "votes.csv"
    pd.DataFrame(np.abs(sim.panel(50, 0)[0]), columns=list("abcd")).to_csv(votes, index=False)
    (tmp_path / "link.html").symlink_to(votes)
    (tmp_path / "notes.html").write_text("my notes")
    result, before = adjudge.label(votes), votes.read_bytes()
    refusals = {"votes.csv": "input", "link.html": "input", "notes.html": "exists", "a.pdf": "end"}
    for name, why in refusals.items():
        with pytest.raises(adjudge.InputError, match=why):
            result.report(tmp_path / name)
    for _ in range(2):
        result.report(tmp_path / "report.html")
    assert votes.read_bytes() == before and len(list(tmp_path.iterdir())) == 4


MEASURE = """<body onload="document.body.textContent = JSON.stringify(
  [...document.querySelectorAll('iframe')].map(({contentDocument: page, width}) => ({
    spill: page.documentElement.scrollWidth - width,
    height: page.documentElement.scrollHeight,
    curve: page.querySelector('polyline').getBoundingClientRect().width / width,
    lettering: page.querySelector('svg text').getBoundingClientRect().height,
  })))">"""


@pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")
def test_the_page_fits_a_phone_and_a_desktop(sim, hostile, tmp_path):
    truth = sim.truth(1000)
    crowd = sim.votes(truth, sim.rng.uniform(0.6, 0.95, 3000), coverage=0.003)
    frames = ""
    for result in (hostile, adjudge.label(crowd, sim.gold(truth, 100))):
        page = html.escape(Page(result, tmp_path).path.read_text(encoding="utf-8"))
        frames += "".join(f'<iframe width="{w}" srcdoc="{page}"></iframe>' for w in (360, 1200))
    (tmp_path / "frames.html").write_text(f"<meta charset=utf-8>{MEASURE}{frames}", "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    measures = json.loads(re.search(r">(\[\{.*\}\])", dom)[1])
    assert len(measures) == 4
    for found in measures:
        assert found["spill"] <= 0 and 1500 < found["height"] < 9000
        assert found["curve"] > 0.25 and found["lettering"] >= 11

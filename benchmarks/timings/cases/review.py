"""A review without its page. `benchmarks/review.py` times the page's requests."""

from contextlib import closing
from pathlib import Path

from case import case
from inputs import panel

from adjudge.cli.review import job_for
from adjudge.review.gold_file import GoldFile
from adjudge.review.job import Destinations
from adjudge.review.session import Session


@case(
    "`review`: 10 answers to teach and 50 to audit, a look after every 5", "adjudge review", 2_000
)
def reviews(n):
    made = panel(n)
    made.wide.to_csv("votes.csv", index=False)
    truth, outputs = made.names[made.truth], Destinations(Path("labels.csv"), Path("report.html"))

    def job():
        Path("gold.csv").unlink(missing_ok=True)
        with closing(GoldFile(Path("gold.csv"))) as file:
            flags = {"max_error": 0.05, "learn": 10}
            session = Session(job_for(Path("votes.csv"), flags, outputs, 50, file), file)
            for count in range(1, 61):
                row = session.view("tab").question.row
                session.answer("tab", row, truth[row])
                if count % 5 == 0:
                    session.refresh()
        assert session.outcome

    return job

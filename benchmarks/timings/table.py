"""A case's runs as a row of Markdown, with what deserves a look."""

from dataclasses import dataclass, field

from case import Case

HEADER = "| case | largest | seconds | MB | times as fast as the fastest peer | flags |\n|" + (
    "---|" * 6
)
SLACK = 1.5  # growth is flagged at this many times what the job needs
LEAST_SECONDS, LEAST_MEGABYTES = 0.005, 5  # below these, a measurement is mostly noise


@dataclass
class Row:
    case: Case
    sizes: list[int | None]
    ours: list = field(default_factory=list)
    theirs: list = field(default_factory=list)  # at each size, each peer's run

    def __str__(self):
        last, largest = self.ours[-1], self.sizes[len(self.ours) - 1]
        cells = [
            self.case.name,
            f"{largest:,} {self.case.unit}" if largest else "",
            ", ".join(_figure(run.seconds, run.stopped) for run in self.ours),
            "" if last.megabytes is None else f"{last.megabytes:.0f}",
            self._peers(),
            ", ".join(self.flags()),
        ]
        return f"| {' | '.join(cells)} |"

    def ratios(self):
        """At each size where a peer ran: the fastest, its time over ours, and if it was stopped."""
        for ours, runs in zip(self.ours, self.theirs, strict=False):
            ran = {peer: run for peer, run in runs.items() if run.seconds is not None}
            if ran and not ours.stopped:
                peer = min(ran, key=lambda name: (ran[name].stopped, ran[name].seconds))
                yield peer, ran[peer].seconds / ours.seconds, ran[peer].stopped

    def flags(self):
        if self.case.power != 1:
            yield f"may grow as n^{self.case.power:g}"
        if self.ours[-1].stopped:
            yield "over the limit"
        elif len(self.ours) > 1 and self.ours[-1].seconds is not None:
            (smaller, larger), step = self.ours[-2:], self.sizes[-1] / self.sizes[-2]
            allowed = SLACK * step**self.case.power
            if larger.seconds > allowed * max(smaller.seconds, LEAST_SECONDS):
                yield "time grows"
            if larger.megabytes > allowed * max(smaller.megabytes, LEAST_MEGABYTES):
                yield "memory grows"
        if any(ratio < 2 and not stopped for _, ratio, stopped in self.ratios()):
            yield "close peer"
        failed = {peer for runs in self.theirs for peer in runs if runs[peer].seconds is None}
        yield from (f"{peer} fails" for peer in sorted(failed))

    def _peers(self):
        cells, previous = [], None
        for peer, ratio, stopped in self.ratios():
            cells.append(("" if peer == previous else f"{peer} ") + _figure(ratio, stopped))
            previous = peer
        return ", ".join(cells)


def _figure(value, stopped):
    if value is None:
        return "fails"
    return f"{'>' * stopped}{float(f'{value:.2g}'):g}"

"""Time every public function and command at three sizes, beside the fastest peer.

Prints a Markdown table for each file in cases/. docs/speed.md explains the columns.
"""

import argparse
import gc
import pkgutil
import site
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

from case import PEERS, find_cases, without_a_case
from measure import measure
from table import HEADER, Row

import adjudge

FAR_SLOWER = 10  # a peer is stopped once it has taken this many times as long as adjudge


def preload(cases, peers_python):
    """Import everything once, before the forks. Returns the peers that are installed."""
    if peers_python:
        ask = [peers_python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
        site.addsitedir(subprocess.check_output(ask, text=True).strip())
    for module in pkgutil.walk_packages(adjudge.__path__, "adjudge."):
        if module.name not in ("adjudge.__main__", "adjudge.structured.nn"):
            import_module(module.name)
    wanted, installed = {peer for case in cases for peer in case.peers}, set()
    for peer in wanted:
        with suppress(ModuleNotFoundError):
            import_module(PEERS[peer])
            installed.add(peer)
    if wanted - installed:
        print("Not installed:", ", ".join(sorted(wanted - installed)), file=sys.stderr)
    gc.freeze()
    return installed


def time_case(case, peers, options):
    row = Row(case, [case.size * scale for scale in options.scales] if case.size else [None])
    for n in row.sizes:
        ours = measure(case.prepare, n, options.limit, options.cpu)
        row.ours.append(ours)
        if ours.seconds is None:
            break
        theirs, limit = {}, min(max(FAR_SLOWER * ours.seconds, 1), options.limit)
        for peer in peers:
            theirs[peer] = run = measure(case.peers[peer], n, limit, options.cpu)
            limit = min(limit, max(run.seconds or limit, 1))
        row.theirs.append(theirs)
        # The peer to beat goes first, so that the others can be stopped sooner.
        peers = sorted(peers, key=lambda peer: theirs[peer].seconds or float("inf"))
        if ours.stopped:
            break
    return row


def main():
    parser = argparse.ArgumentParser("python benchmarks/timings", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="PATTERN", help='a regular expression on "file: case"')
    add("--peers", metavar="PYTHON", help="also find peers in this environment of the same Python")
    add("--scales", type=int, nargs="+", default=[1, 10, 100], help="multiples of the small size")
    add("--limit", type=float, default=20, metavar="SECONDS", help="stop any run after this long")
    add("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = parser.parse_args()

    areas = find_cases(options.only)
    if not areas:
        parser.error(f"no case matches {options.only!r}")
    installed = preload([case for cases in areas.values() for case in cases], options.peers)
    failed = []
    for area, cases in areas.items():
        print(f"\n### {area.capitalize()}\n\n{HEADER}")
        for case in cases:
            row = time_case(case, [peer for peer in case.peers if peer in installed], options)
            print(row, flush=True)
            failed += [case.name] * (row.ours[-1].seconds is None)
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")
    if not options.only and (missing := without_a_case()):
        sys.exit(f"No case covers: {', '.join(missing)}")


if __name__ == "__main__":
    main()

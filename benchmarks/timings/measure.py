"""Time and peak memory of one job. Needs Linux, whose /proc counts native code's memory too."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from case import Command

# A process inherits its parent's peak in `getrusage`, so a command reports its own.
COMMAND = """
import atexit, pathlib
from adjudge.cli import main
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: pathlib.Path("status").write_text(status.read_text()))
main()
"""


@dataclass(frozen=True)
class Run:
    """A job that was stopped has the limit as its time, and one that failed has none."""

    seconds: float | None = None
    megabytes: float | None = None
    stopped: bool = False


def measure(prepare, n, limit, cpu):
    """In a fork, which has the imports already, and whose memory and failures stay its own."""
    with TemporaryDirectory() as folder:
        found = Path(folder, "run.json")
        sys.stdout.flush()
        if not (child := os.fork()):
            try:
                os.setpgid(0, 0)
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                warnings.simplefilter("ignore")
                _repeat(lambda: prepare(n), limit, cpu, found)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        try:
            ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        finally:
            os.killpg(child, signal.SIGKILL)  # with any command that it started
            os.waitpid(child, 0)
        if found.exists():
            return Run(*json.loads(found.read_text()))
        over = ended.si_status in (signal.SIGALRM, signal.SIGPROF)
        return Run(limit, stopped=True) if over else Run()


def _repeat(prepare, limit, cpu, found):
    """The best of up to five runs, and the memory of the first.

    Each has a fresh input and folder, so that nothing that a job keeps can speed up the next.
    """
    clock = _cpu_time if cpu else time.perf_counter
    began, times, peaks = clock(), [], []
    while len(times) < 5 and clock() - began < (1 if len(times) < 2 else 0.25):
        os.chdir(mkdtemp(dir=found.parent))
        job = prepare()
        run = _command if isinstance(job, Command) else _call
        timer = signal.ITIMER_PROF if cpu and run is _call else signal.ITIMER_REAL
        signal.setitimer(timer, limit)
        seconds, peak = run(job, clock)
        signal.setitimer(timer, 0)
        times.append(seconds)
        peaks.append(peak)
        found.write_text(json.dumps([min(times), peaks[0]]))


def _call(job, clock):
    ctypes.CDLL(None).malloc_trim(0)  # or the job could reuse, unseen, what was freed before it
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    before = _memory()
    start = clock()
    job()
    seconds = clock() - start
    after = _memory()
    libraries = after["RssFile"] - before["RssFile"]  # a fork maps their pages afresh
    return seconds, max(after["VmHWM"] - before["VmRSS"] - libraries, 0)


def _command(job, clock):
    start = clock()
    line = [sys.executable, "-c", COMMAND, *job.words]
    done = subprocess.run(line, capture_output=True, text=True)
    seconds = clock() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    return seconds, _memory("status")["VmHWM"]


def _memory(status="/proc/self/status"):
    rows = (line.split() for line in Path(status).read_text().splitlines())
    return {row[0][:-1]: int(row[1]) * 1024 / 1e6 for row in rows if row[-1] == "kB"}


def _cpu_time():
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system

"""One BLAS thread for solvers that take many small steps.

Further threads gain nothing there, and spin between the steps. NumPy and SciPy each bring a pool,
so a solver that goes back and forth between them is two or three times slower than on one thread.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from threading import current_thread, main_thread

from threadpoolctl import ThreadpoolController


@cache
def _pools(has_scipy: bool) -> ThreadpoolController:
    """Only the pools that are loaded can be found, so they are sought again once SciPy's is."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    # The limit is the whole process's, so threads that overlap could leave it in place for good.
    is_main = current_thread() is main_thread()
    pools = _pools("scipy.linalg" in sys.modules)
    with pools.limit(limits=1, user_api="blas") if is_main else nullcontext():
        yield

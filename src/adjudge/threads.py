"""One BLAS thread for solvers that go back and forth between NumPy and SciPy.

Each library brings its own pool of threads, which spin while the other's work. On many small steps
that is two or three times slower than one thread.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import current_thread, main_thread

import scipy.linalg  # noqa: F401 (only the pools that are loaded by now can be found)
from threadpoolctl import ThreadpoolController

_POOLS = ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    # The limit is the whole process's, so threads that overlap could leave it in place for good.
    is_main = current_thread() is main_thread()
    with _POOLS.limit(limits=1, user_api="blas") if is_main else nullcontext():
        yield

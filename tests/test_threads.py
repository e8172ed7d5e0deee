from threadpoolctl import threadpool_info, threadpool_limits

from adjudge.threads import one_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_users_threads_come_back_after_nested_solvers():
    @one_thread()
    def solver(depth):
        return solver(depth - 1) if depth else blas_threads()

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert 1 in solver(2)
        assert blas_threads() == before

from threadpoolctl import threadpool_info, threadpool_limits

from dsmeans.clustering.blas import one_blas_thread


def threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def test_the_last_of_overlapping_fits_gives_the_threads_back():
    with threadpool_limits(2, "blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert not before or 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == before

import multiprocessing
import threading

import numba
import pytest

from dsmeans.kernels.threads import map_in_threads


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)


def test_tasks_run_side_by_side_and_results_keep_their_order():
    second_done = threading.Event()

    def task(number):
        if number == 0:
            assert second_done.wait(60)
        second_done.set()
        return number

    assert map_in_threads(task, range(5)) == [0, 1, 2, 3, 4]


def test_a_task_may_map_tasks_of_its_own():
    assert map_in_threads(lambda n: map_in_threads(abs, [-n, n]), [1, 2]) == [[1, 1], [2, 2]]


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda number: 1 / number, [2, 1, 0])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_threads_of_its_own():
    assert map_in_threads(abs, [-1, -2, -3]) == [1, 2, 3]
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(map_in_threads, (abs, [-4, -5])).get(60) == [4, 5]

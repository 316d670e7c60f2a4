"""The threads that copy and compile."""

import threading
from functools import partial
from unittest import mock

import pytest

from vkcompute._runtime.direct.crew import Crew

from .fakes import TIMEOUT

pytestmark = pytest.mark.host


@pytest.fixture
def crew():
    threads = threading.active_count()
    with mock.patch("os.cpu_count", return_value=3):
        crew = Crew()
    yield crew
    crew.close()
    assert threading.active_count() <= threads


def test_jobs_run_side_by_side_and_their_results_keep_their_order(crew):
    all_three = threading.Barrier(3, timeout=TIMEOUT)

    def job(number):
        all_three.wait()
        return number

    assert crew.run(partial(job, number) for number in range(9)) == list(range(9))


def test_the_error_of_a_helper_reaches_the_caller(crew):
    both = threading.Barrier(2, timeout=TIMEOUT)

    def job():
        both.wait()
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError

    with pytest.raises(MemoryError):
        crew.run([job, job])
    assert crew.run([int, float]) == [0, 0.0]


def test_it_works_where_no_thread_can_be_started():
    with mock.patch.object(threading.Thread, "start", side_effect=RuntimeError):
        assert Crew().run([int, str, list]) == [0, "", []]

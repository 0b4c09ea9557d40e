import os
import threading

import pytest

from gdrl_jax.runtime.threads import map_in_threads

TIMEOUT_SECONDS = 60


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)


def test_map_in_threads_runs_concurrently_and_keeps_order(two_cores):
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def wait_and_negate(x):
        barrier.wait()
        return -x

    assert map_in_threads(wait_and_negate, [1, 2, 3, 4], 1) == [-1, -2, -3, -4]
    assert map_in_threads(wait_and_negate, [], 1) == []


def test_map_in_threads_uses_one_thread_for_large_items(two_cores):
    thread_ids = map_in_threads(lambda _: threading.get_ident(), range(8), 2**25)
    assert len(set(thread_ids)) == 1


def test_map_in_threads_does_not_wait_after_interrupt(two_cores):
    has_started, may_finish, has_finished = (threading.Event() for _ in range(3))

    def interrupt_or_wait(is_interrupted):
        if is_interrupted:
            has_started.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt
        has_started.set()
        may_finish.wait(TIMEOUT_SECONDS)
        has_finished.set()

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(interrupt_or_wait, [True, False], 1)
    assert not has_finished.is_set()
    may_finish.set()

"""The ordered, lazy thread map."""

import threading
import time

import numpy as np
import pytest

from evalcli._utils.parallel import PENDING_ITEMS_PER_THREAD, map_in_threads


@pytest.fixture(params=[1, 2, 5])
def thread_count(request):
    initial_count = threading.active_count()
    yield request.param
    assert threading.active_count() <= initial_count


def test_results_are_ordered_and_prefetch_is_bounded(thread_count):
    consumed = []

    def delay_item(item):
        time.sleep(item % 3 / 2000)
        return item

    items = (consumed.append(item) or item for item in range(200))
    for index, result in enumerate(map_in_threads(delay_item, items, thread_count)):
        assert result == index
        assert len(consumed) <= index + PENDING_ITEMS_PER_THREAD * thread_count + 1
    assert index == 199


@pytest.mark.parametrize(("failing_call", "item_count", "error"), [(7, 9, KeyError), (9, 7, OSError)])
def test_earliest_error_is_raised(thread_count, failing_call, item_count, error):
    def iter_items():
        yield from range(item_count)
        raise OSError

    results = []
    with pytest.raises(error):
        results += map_in_threads(lambda item: {True: item}[item < failing_call], iter_items(), thread_count)
    assert results == list(range(7))


def test_threads_inherit_numpy_error_state(thread_count):
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        list(map_in_threads(np.log, np.zeros((4, 1)), thread_count))

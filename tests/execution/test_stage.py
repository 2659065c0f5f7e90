"""Calls that run side by side report the fault that they would report in turn."""

import time

import pytest

from shelfcast.core.errors import InputError
from shelfcast.execution.scheduler import Scheduler, Stage

PIECES = [(number,) for number in range(20)]


def read(number, faulty):
    if number in faulty:
        time.sleep(0.1 * (number == min(faulty)))
        raise InputError(f"piece {number}")
    return number, [number]


def joined(parts):
    return [number for part in parts for number in part]


def contradicting(parts):
    if {1, 2} <= set(total := joined(parts)):
        raise InputError("pieces 1 and 2")
    return total


def test_the_first_fault_in_order_is_raised_though_it_is_the_last_to_be_found():
    stage = Stage(Scheduler(4), "read")
    assert stage.map_and_add(read, joined, PIECES, ()) == (list(range(20)), list(range(20)))
    with pytest.raises(InputError, match="piece 3"):
        stage.map(read, PIECES, range(3, 20))
    with pytest.raises(InputError, match="piece 9"):
        stage.map_and_add(read, joined, PIECES, range(9, 20))
    with pytest.raises(InputError, match="pieces 1 and 2"):
        stage.map_and_add(read, contradicting, PIECES, range(5, 20))


def test_calls_after_a_known_fault_are_spared():
    calls = []

    def failing(number):
        calls.append(number)
        raise InputError(f"piece {number}")

    with pytest.raises(InputError, match="piece 0"):
        Stage(Scheduler(1), "read").map(failing, PIECES)
    assert calls == sorted(calls, reverse=True)

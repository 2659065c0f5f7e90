"""Helper processes that no run is left to stop."""

import os
import signal
import threading
import time

import psutil
import pytest
from servers import wait_until

from shelfcast.core import isolated


def test_a_helper_that_is_left_idle_ends_but_not_one_that_is_busy(monkeypatch):
    isolated.stop_helpers()
    monkeypatch.setattr(isolated, "IDLE_SECONDS", 0.1)
    helper = isolated.call(lambda: time.sleep(0.3) or os.getpid(), seconds=60)
    wait_until(lambda: not psutil.pid_exists(helper))


@pytest.mark.parametrize("interrupts_reads", [True, False])
def test_ctrl_c_on_the_calling_thread_ends_its_helper(interrupts_reads, tmp_path, request):
    signal.siginterrupt(signal.SIGINT, interrupts_reads)
    request.addfinalizer(lambda: signal.siginterrupt(signal.SIGINT, True))
    helper, finished = isolated.call(os.getpid, seconds=60), tmp_path / "finished"
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        isolated.call(lambda: time.sleep(30) or finished.touch(), seconds=60)
    assert not psutil.pid_exists(helper) and not finished.exists()

"""Compiling once."""

import os
import sys
from pathlib import Path
from subprocess import PIPE, Popen

import shelfcast

MEAN = "import numpy, shelfcast.core.arrays as a; print(a.recent_mean(numpy.float32([[1, 2, 4]]), 2))"
FIT = """
import numpy as np
from shelfcast.pipeline.models.kernels import ets
from shelfcast.pipeline.models.kernels import sarima
y, rows = np.random.default_rng(0).random((200, 60), np.float32), np.arange(200)
for family in ({},):
    x = np.full((200, 10), 0.2, np.float32)
    x[:, 6:] = 0
    print(family.fit(y, 0 * rows, rows, np.zeros((200, 8), np.float32), x, 0 * x, 2 * x).tolist())
"""


def start(cache, script=MEAN):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return Popen([sys.executable, "-c", script], env=environment, text=True, stdout=PIPE, stderr=PIPE)


def test_workers_that_start_together_compile_once_outside_the_installation_and_say_so(tmp_path):
    outputs = [worker.communicate() for worker in [start(tmp_path) for _ in range(3)]]
    assert [out for out, _ in outputs] == ["[3.]\n"] * 3
    assert sorted("compiling" in errors for _, errors in outputs) == [False, False, True]
    assert list(tmp_path.rglob("*.nbi")) and not list(Path(shelfcast.__file__).parent.rglob("*.nbi"))


def test_kernels_run_where_no_folder_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    out, errors = start(tmp_path / "file/cache").communicate()
    assert out == "[3.]\n" and "NUMBA_CACHE_DIR" in errors


def test_kernels_that_different_processes_cached_give_the_numbers_that_they_gave_there(tmp_path):
    ets, sarima, both = (
        start(tmp_path, FIT.format(names)).communicate()[0] for names in ("ets", "sarima", "ets, sarima")
    )
    assert ets != sarima and both == ets + sarima

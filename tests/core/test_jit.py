"""Starting quickly: compiling once and on all cores, and importing little."""

import os
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, Popen, check_output

import pytest
from servers import require

import shelfcast
from shelfcast.cli import commands, main
from shelfcast.core import arrays, isolated, jit, precompile

MEAN = "import numpy, shelfcast.core.arrays as a; print(a.recent_mean(numpy.float32([[1, 2, 4]]), 2))"
FIT = """
import numpy as np
from shelfcast.pipeline.models.kernels import families, filtering
x, rows = np.full((3, 10), 0.2, np.float32), np.arange(3)
states = np.ones((3, 26), np.float32)
for step in ({},):
    if step == "start":
        print(filtering.start(families.SARIMA, np.ones((3, 8), np.float32), x).tolist())
    else:
        filtering.advance(families.SARIMA, x, 0 * rows, rows, x, states, out := np.zeros_like(x))
        print(out.tolist())
"""
AHEAD = """
import time, numpy, psutil
from shelfcast.core import arrays, jit, precompile
print("the script runs")
with precompile.alongside(2):
    assert not psutil.Process().children()
    arrays.recent_mean(numpy.float32([[1]]), 1)
    helpers = psutil.Process().children()
    while helpers and len(list(jit.cache_folder().glob("*.nbc"))) < 2:
        time.sleep(0.1)
print(len(helpers), psutil.Process().children())
"""
SMALL = """
import sys
from shelfcast.cli import main
main(["simulate", "--series", "8", "--periods", "120", "--out", sys.argv[1] + ".csv"])
main(["forecast", sys.argv[1] + ".csv", *"--id store,item --target sales --horizon 7 --out".split(), sys.argv[1]])
print(*sys.modules)
"""


def start(cache, script=MEAN, launcher=()):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return Popen([*launcher, sys.executable, "-c", script], env=environment, text=True, stdout=PIPE, stderr=PIPE)


def test_workers_that_start_together_compile_once_outside_the_installation_and_say_so(tmp_path):
    outputs = [worker.communicate() for worker in [start(tmp_path) for _ in range(3)]]
    assert [out for out, _ in outputs] == ["[3.]\n"] * 3
    assert sorted("compiling" in errors for _, errors in outputs) == [False, False, True]
    assert list(tmp_path.rglob("*.nbi")) and not list(Path(shelfcast.__file__).parent.rglob("*.nbi"))


def test_kernels_run_where_no_folder_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    out, errors = start(tmp_path / "file/cache").communicate()
    assert out == "[3.]\n" and "NUMBA_CACHE_DIR" in errors


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_kernel_whose_file_is_cut_short_is_compiled_again_and_kept(suffix, tmp_path):
    start(tmp_path).communicate()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:100])
    out, errors = start(tmp_path).communicate()
    assert out == "[3.]\n" and "compiling" in errors
    assert start(tmp_path).communicate() == ("[3.]\n", "")


def test_a_kernel_runs_without_a_lock_that_cannot_be_opened(tmp_path):
    (tmp_path / jit.cache_folder().name / "shelfcast.core.arrays.recent_mean.lock").mkdir(parents=True)
    assert start(tmp_path).communicate()[0] == "[3.]\n"


def test_a_task_of_an_interrupted_run_compiles_nothing_more():
    (leash := isolated.Leash()).pull()
    with ThreadPoolExecutor(1, initializer=leash.tie) as pool:
        assert isinstance(pool.submit(arrays.recent_mean.compile, "int8[:, ::1], int64").exception(), KeyboardInterrupt)


def test_kernels_that_different_processes_cached_give_the_numbers_that_they_gave_there(tmp_path):
    first, second, both = (
        start(tmp_path, FIT.format(steps)).communicate()[0] for steps in ("'start'", "'advance'", "'start', 'advance'")
    )
    assert first != second and both == first + second


def test_a_read_only_cache_is_used_even_by_another_installation(tmp_path, monkeypatch):
    start(cache := tmp_path / "cache").communicate()
    shutil.copytree(Path(shelfcast.__file__).parent, tmp_path / "elsewhere/shelfcast", copy_function=shutil.copy)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    next(cache.iterdir()).chmod(0o555)
    # Without this capability, root obeys permissions too.
    obeying = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    require(not obeying or shutil.which("setpriv"), "setpriv, when run as root")
    before = sorted(cache.rglob("*"))
    assert start(cache, MEAN, obeying).communicate() == ("[3.]\n", "")
    out, errors = start(cache, MEAN.replace("float32", "float64"), obeying).communicate()
    assert out == "[3.]\n" and "NUMBA_CACHE_DIR" in errors and sorted(cache.rglob("*")) == before


def test_a_spare_core_compiles_only_when_needed_and_reruns_no_script(tmp_path):
    (script := tmp_path / "unguarded.py").write_text(AHEAD)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [check_output([sys.executable, script], env=environment, text=True, timeout=300) for _ in range(2)]
    assert runs == ["the script runs\n1 []\n", "the script runs\n0 []\n"]


def test_the_list_of_variants_is_current():
    wanted = check_output([sys.executable, Path(__file__).with_name("variants.py"), "--print"], text=True)
    assert precompile.LIST.read_text() == wanted, "run: make variants"


def test_the_command_compiles_each_listed_variant_or_says_why_not(capsys, monkeypatch):
    monkeypatch.setattr(commands, "CPU_COUNT", 1)
    assert main(["compile"]) == 0 and str(jit.cache_folder()) in capsys.readouterr().out
    for name, count in Counter(variant.split()[0] for variant in precompile.listed(everything=True)).items():
        assert len(jit.KERNELS[name].signatures) >= count
    monkeypatch.setattr(jit, "can_keep", lambda: False)
    assert main(["compile"]) == 1 and "NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_a_plain_run_imports_no_library_that_it_does_not_use(tmp_path):
    modules = check_output([sys.executable, "-c", SMALL, tmp_path / "run"], text=True).splitlines()[-1].split()
    unused = {"babel", "distributed", "holidays", "scipy.stats", "sklearn", "statsforecast", "statsmodels", "xarray"}
    assert "numba" in modules and not unused.intersection(modules)

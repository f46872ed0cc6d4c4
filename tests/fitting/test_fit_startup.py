import subprocess
import sys

FIT = """
import sys
import numpy as np
import t1reg_classic as t1

times = np.array([100, 200, 1100, 2100, 3100])
frames = abs(1 - 2 * np.exp(-times / 1000)).reshape(1, 1, -1)
assert abs(t1.fit(t1.Series.from_array(frames, times, 1, "molli")).t1_ms.item() - 1000) < 0.1
"""


def run(code):
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


def test_the_package_imports_without_numba():
    run("import sys, t1reg_classic.fitting; assert 'numba' not in sys.modules")


def test_a_second_process_loads_the_kernel_from_the_cache():
    run(FIT)
    run(FIT + "assert t1.fitting.search._search.stats.cache_hits")


def test_fits_where_no_cache_can_be_written(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    run(FIT + "assert t1.fitting.search._search.stats.cache_path is None")

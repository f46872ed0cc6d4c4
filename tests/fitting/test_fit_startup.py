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


def test_a_cached_kernel_loads_without_numbas_compiler():
    run(FIT)
    run(FIT + "assert 'numba.np.arraymath' not in sys.modules")


def test_fits_where_no_cache_can_be_written():
    deny = """
from numba.core.caching import _CacheLocator

def deny(self):
    raise PermissionError

_CacheLocator.ensure_cache_path = deny
"""
    run(deny + FIT + "assert t1.fitting.search._search.stats.cache_path is None")

import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

SLOW = ("networks/", "training/", "elastix", "processes", "cluster", "walkthrough", "real_")


@pytest.fixture(scope="session")
def shared():
    """The folder of real scans beside the checkout, which may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real scans are not in ../shared")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not installed (Debian's package is chromium)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def pytest_collection_modifyitems(items):
    """`-m "not slow"` leaves the quick tests."""
    for item in items:
        if any(word in item.nodeid for word in SLOW) or "browser" in item.fixturenames:
            item.add_marker("slow")

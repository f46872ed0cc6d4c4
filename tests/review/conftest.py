import shutil

import pytest
from reviews import batch, write_cohort


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("scans"))


@pytest.fixture(scope="session")
def made(manifest, tmp_path_factory):
    out = tmp_path_factory.mktemp("made") / "cohort"
    batch(manifest, out)
    return out


@pytest.fixture
def out(made, tmp_path):
    """A moved copy of the cohort, which a test may change."""
    return shutil.copytree(made, tmp_path / "cohort")

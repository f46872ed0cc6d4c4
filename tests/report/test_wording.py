import pytest

from t1reg_classic.registration import METHODS
from t1reg_classic.report.wording import citations


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_a_citation(method):
    record = {"tool_version": "1", "series": {"scheme": "none"}, "motion": {"method": method}}
    _software, source = citations(record)
    assert "et al." in source

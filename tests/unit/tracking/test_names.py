import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitguard.errors import UsageError
from fitguard.tracking.destination import choose_destination
from fitguard.tracking.keys import valid_key


@pytest.mark.parametrize(
    "uri",
    ["localhost:5000", "http://", "http:/localhost", "htp://localhost", "http://localhost:x", "sqlite://a.db", "a b"],
)
def test_malformed_tracking_uris_are_refused(uri):
    with pytest.raises(UsageError, match="Give a URI such as"):
        choose_destination(uri)


def test_tracking_uri_ignores_the_case_of_its_scheme_and_spaces():
    assert choose_destination(" HTTP://localhost:5000\n").uri == "http://localhost:5000"


@given(st.text(alphabet="a./ %@[é\n", max_size=12) | st.text(max_size=300))
def test_any_metric_name_becomes_one_that_mlflow_accepts(name):
    from mlflow.utils.validation import _validate_metric_name

    _validate_metric_name(valid_key(name))

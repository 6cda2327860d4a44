import math

from hypothesis import given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name

from fitguard.journal.records import Metrics, Sample
from fitguard.tracking.keys import Keys
from fitguard.tracking.metrics import Points, memory_metrics, script_metrics

NAMES = st.builds(str.__add__, st.sampled_from(["", "x" * 248, "x" * 250]), st.text("a_@#/.", max_size=3))


def keys_of(*epochs):
    keys = Keys()
    return {name: key for names in epochs for name, key in keys.of({name: name for name in names}).items()}


@given(st.lists(st.lists(NAMES)))
def test_names_stay_apart_and_their_order_in_an_epoch_does_not_matter(epochs):
    keys = keys_of(*epochs)
    assert len(set(keys.values())) == len(keys)
    assert keys == keys_of(*(names[::-1] for names in epochs), *epochs)
    for key in keys.values():
        _validate_metric_name(key)


def test_a_valid_or_uncontested_name_keeps_its_key():
    keys = keys_of(["top@5", "top_5", "recall@1", "memory/mine"], ["recall#1"])
    assert [keys[name] for name in ("top_5", "recall@1", "memory/mine")] == ["top_5", "recall_1", "memory/mine"]


def test_a_script_cannot_overwrite_our_metrics():
    sample = Sample(process="1", time=0, epochs=1, rss=1, gpus={"gpu:0": (1, 1)})
    ours = [*memory_metrics(sample), "summary/peak_mib", "forecast/mib_per_epoch", "memory_by_step/rss_mib", "accuracy"]
    theirs = script_metrics(dict.fromkeys(ours, 1.0), Keys())
    assert len(theirs) == len(ours)
    assert not theirs.keys() & ours


def test_infinity_stays_infinite():
    points = Points().of(Metrics(process="1", time=0, metrics={"a": "inf", "b": "-inf", "c": None}))
    assert [point.value for point in points[:2]] == [math.inf, -math.inf]
    assert math.isnan(points[2].value)

from hypothesis import example, given
from hypothesis import strategies as st

from fitguard.journal.observations import Event, Holder, Location, Site
from fitguard.journal.records import Inspection
from fitguard.reports import sentences
from fitguard.sizes import MIB
from traces import report_of, samples

sizes = st.sampled_from([0, 8, MIB, 20 * MIB, 1000 * MIB])
places = st.builds(Location, file=st.just("train.py"), line=st.integers(1, 30))
kinds = st.sampled_from(["arrays", "objects", "models", "histories", "mappings", "tensors", "collectives"])
holders = st.builds(
    Holder,
    path=st.sampled_from("abc"),
    type=st.just("list"),
    items=st.integers(0, 3),
    size=sizes,
    contents=st.lists(kinds, min_size=1, max_size=2),
    locations=st.lists(places, max_size=2),
)
events = st.builds(Event, kind=st.sampled_from(["trace", "new model"]), location=st.none() | places)
spans = st.lists(st.integers(0, 12), min_size=2, max_size=2).map(sorted).map(tuple)
inspections = st.builds(
    Inspection,
    process=st.just("1"),
    epochs=spans,
    steps=spans,
    holders=st.lists(holders, max_size=3),
    sites=st.lists(st.builds(Site, location=places, size=sizes, stack=st.just([])), max_size=2),
    events=st.lists(st.tuples(events, st.integers(1, 5)), max_size=2),
    counts=st.dictionaries(kinds, spans, max_size=2),
)


def look(contents):
    holder = Holder(path="a", type="list", items=2, size=8, contents=contents, locations=[Location(file="a", line=1)])
    return Inspection(process="1", epochs=(5, 5), steps=(1, 2), holders=[holder])


@example([look(["models"])])
@given(st.lists(inspections, max_size=3))
def test_whatever_the_looks_saw_a_leak_stays_one_and_is_told(looks):
    report = report_of([*samples(range(0, 120, 10)), *looks])
    assert report.verdict == "leak"
    assert sentences.assessment_lines(report)[0].startswith("Leak: memory grows")

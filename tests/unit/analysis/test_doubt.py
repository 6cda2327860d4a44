"""Growth that ended, predictions, several processes, and all that must not come out as clean."""

import pytest

from fitguard.analysis.assess import assess, is_confirmed
from fitguard.analysis.run import assess_run
from fitguard.journal.records import Attempt, End, Phase, Pythons, Sample, Stop
from fitguard.settings.acceptance import parse_acceptances
from fitguard.settings.settings import Settings
from fitguard.sizes import GIB, MIB
from traces import BASE, growing, holder, inspection, judge, report_of, run_of, samples, shares

FLAT = samples([0] * 8)


def by_step(mib, every=1, **fields):
    fields = {"process": "1", "epochs": 0, "ends_epoch": False, **fields}
    return [
        Sample(time=0, steps=every * step, heap=BASE + round(size * MIB), **fields) for step, size in enumerate(mib, 1)
    ]


def predictions(mib, number=1):
    return by_step(mib, phase=Phase(number=number, unit="call"))


def two_fits(first, second, field="fit"):
    records = samples([*first, *second])
    for sample in records:
        number = 1 + (sample.epochs > len(first))
        setattr(sample, *(("fit", number) if field == "fit" else ("phase", Phase(site=number))))
    return records


@pytest.mark.parametrize("count", [5, 9])
def test_a_gpu_that_gains_in_every_epoch_leaks(count):
    records = samples([0] * count, gpu_limits={"gpu:0": 8 * GIB})
    for sample in records:
        sample.gpus = {"gpu:0": (4 * GIB + 100 * MIB * sample.epochs, 7 * GIB)}
    [finding] = judge(records).findings
    assert (finding.severity, finding.resource, finding.limit_reached_at) == ("leak", "gpu:0", count + 11)


def test_fast_growth_in_a_short_run_is_doubt():
    steps = by_step([0] * 12, every=50)
    epochs = samples([0, 500, 1000], field="workers")
    for sample in epochs:
        sample.workers_mapped = sample.workers
    result = judge([*steps, *epochs])
    assert (result.verdict, result.reason) == (
        "inconclusive",
        "Memory (workers) rose by 1000 MiB, but 3 epochs cannot tell a leak from warm-up. Train for at least 5.",
    )
    assert judge([*steps, *samples([0, 0, 0])]).verdict == "clean"


def test_a_clean_child_does_not_hide_an_undecided_process():
    result = judge([*samples([0, 200, 400, 600]), *samples([0] * 8, process="2")])
    assert result.verdict == "inconclusive"
    assert result.reason.startswith("Too little training to judge: 4 of the 5 epochs")


def test_one_low_last_sample_hides_nothing_and_a_known_holder_settles_it():
    records = samples([5 * epoch for epoch in range(29)] + [-55])
    assert judge(records).reason == "Memory rose by 135 MiB, too unevenly to tell a leak from steps. Train for longer."
    assert judge([*records, inspection(holder(mib=5))]).verdict == "leak"
    assert judge(samples([0] * 29 + [-200])).verdict == "clean"


def test_a_cache_of_unknown_size_excuses_nothing():
    records = growing(fills_unsized_cache=True)
    assert judge(records).reason.startswith("Memory rose by 36 MiB while a tf.data cache of unknown size was filling.")
    assert judge([*records, inspection(holder())]).verdict == "leak"
    for sample in records[2:]:
        sample.fills_unsized_cache = False
    assert judge(records).verdict == "leak"


def test_without_any_figure_of_memory_there_is_no_verdict():
    result = judge([Sample(process="1", time=0, epochs=epoch) for epoch in range(1, 9)])
    assert result.verdict == "inconclusive"
    assert result.reason.startswith("Neither the heap nor anonymous memory")


@pytest.mark.parametrize("field", ["fit", "loop"])
@pytest.mark.parametrize(
    ("rate", "given_back", "severity"), [(6.5, 0, "leak"), (6.4, 0, None), (100, 900, "leak"), (100, 940, None)]
)
def test_growth_that_lasted_until_its_loop_ended_counts_from_64_mib(field, rate, given_back, severity):
    records = two_fits([rate * epoch for epoch in range(12)], [11 * rate - given_back] * 15, field)
    findings = [(finding.severity, finding.ongoing, finding.limit_reached_at) for finding in judge(records).findings]
    assert findings == [(severity, False, None)] * bool(severity)


def test_growth_that_levelled_off_within_its_fit_is_warm_up():
    result = judge(two_fits([100 * min(epoch, 7) for epoch in range(12)], [700] * 15))
    assert (result.verdict, result.findings) == ("clean", [])


def test_a_job_that_only_scores_gets_a_verdict():
    assert judge(predictions([0] * 12)).verdict == "clean"
    [leak] = judge(predictions(range(30))).findings
    assert (leak.severity, leak.per, leak.rate, leak.bytes_per_epoch) == ("leak", "call", MIB, None)
    assert judge(predictions([0] * 5)).reason == (
        "No training was seen, and too few predictions to judge. Score more batches."
    )


def test_predictions_after_training_are_judged_and_a_few_are_no_reason_for_doubt():
    assert judge([*FLAT, *predictions(range(30))]).verdict == "leak"
    assert judge([*FLAT, *predictions([0, 100, 200])]).verdict == "clean"


@pytest.mark.parametrize(("rate", "later", "verdict"), [(1, 29, "clean"), (10, 290, "leak"), (10, 50, "clean")])
def test_predictions_before_training_count_if_they_kept_much_for_good(rate, later, verdict):
    assert judge([*predictions(range(0, 30 * rate, rate)), *samples([later] * 8)]).verdict == verdict


@pytest.mark.parametrize(("ending", "verdict"), [("out_of_memory", "leak"), ("crashed", "inconclusive")])
def test_a_kill_by_the_kernel_gets_the_rule_of_our_own_stop(ending, verdict):
    run = run_of(
        [Attempt(time=0, settings=Settings(memory_limit=GIB), restart=False, script=0), *samples([0, 300, 600])]
    )
    assert assess_run(run, run.settings, End(time=0, ending=ending, status=137)).verdict == verdict


@pytest.mark.parametrize(("reading", "verdict"), [("nothing", "leak"), ("all", "clean")])
def test_data_that_the_job_needs_is_no_leak_even_if_it_exhausts_the_limit(reading, verdict):
    records = [*growing(), inspection(holder(reading=reading)), Stop(process="", reason="memory", unwinds=False)]
    assert judge(records, memory_limit=710 * MIB).verdict == verdict


def test_growth_of_another_resource_did_not_exhaust_a_gpu():
    stop = Stop(process="", reason="memory", unwinds=False, resource="gpu:0")
    assert judge([*samples([0, 300, 600]), stop], memory_limit=GIB).verdict == "inconclusive"


def test_a_leak_that_comes_back_after_a_restart_is_one():
    again = [*growing(3, process="2"), *growing(1, process="3"), inspection(holder(mib=1), process="3")]
    assert shares(judge([*growing(), inspection(holder()), *again])) == [("leak", "kept-arrays", 2)]
    other = inspection(holder("other", 3), process="2")
    assert len(judge([*growing(), inspection(holder()), *growing(3, process="2"), other]).findings) == 2


def test_an_acceptance_that_one_process_needs_is_used():
    records = [*growing(), inspection(holder()), *samples([0] * 8, process="2"), *samples([0], process="3")]
    assert judge(records, accept=parse_acceptances("kept,other")).unused_acceptances == ["other"]


def confirmed(records):
    [series] = run_of(records).series.values()
    return any(is_confirmed(finding, series.last) for finding in assess(series, Settings()).findings)


@pytest.mark.parametrize(("rate", "count"), [(1, 18), (20, 9), (8, 10)])
def test_a_stop_waits_for_sixteen_epochs_or_for_64_mib_over_seven(rate, count):
    records = samples([rate * epoch for epoch in range(count)])
    assert (confirmed(records[:-1]), confirmed(records)) == (False, True)


def test_or_for_64_mib_over_a_thousand_steps_unless_a_cache_may_yet_fill():
    assert confirmed(by_step(range(0, 130, 5), every=50))
    assert not confirmed(by_step(range(0, 125, 5), every=50))
    assert not confirmed(by_step(range(0, 78, 3), every=50))
    assert not confirmed(by_step(range(0, 130, 5), every=50, buffers={"cache": (0, None)}))
    assert not confirmed(two_fits(range(0, 2000, 100), [1900] * 15))


def test_a_cache_that_was_full_already_is_not_taken_out():
    records = growing()
    for sample in records:
        sample.buffers = {"cache": (5 * MIB * sample.epochs, GIB)}
    assert shares(judge(records)) == [("leak", "unknown", 2)]


def test_an_epoch_that_outlasts_all_before_it_is_judged_by_its_steps():
    steps = by_step(range(30), every=50, epochs=8)
    [leak] = judge([*FLAT, *steps]).findings
    assert (leak.severity, leak.per, leak.since, leak.bytes_per_epoch) == ("leak", "step", 350, None)
    later = samples([0] * 10)[8:]
    later[0].steps = later[1].steps = 1500
    assert judge([*FLAT, *steps, later[0]]).findings[0].bytes_per_epoch == 30 * MIB
    assert judge([*FLAT, *steps, *later]).findings == []


@pytest.mark.parametrize(
    ("mib", "reading", "verdict"),
    [(1, None, "clean"), (10, None, "inconclusive"), (10, "nothing", "leak"), (10, "all", "clean")],
)
def test_the_clock_fails_only_growth_with_a_holder_that_nothing_reads(mib, reading, verdict):
    records = by_step(range(0, 30 * mib, mib), phase=Phase(unit="second"))
    found = [inspection(holder(mib=mib, reading=reading), steps=(10, 26))] if reading else []
    assert judge([*records, *found]).verdict == verdict


@pytest.mark.parametrize(("loops", "verdict"), [(6, "clean"), (1, "leak"), (2, "leak")])
def test_steps_between_fits_are_a_leak_only_if_a_loop_repeats_them(loops, verdict):
    records = samples([20 * (epoch // 4) for epoch in range(24)])
    for sample in records:
        sample.phase = Phase(site=(sample.epochs - 1) // 4 % loops)
    assert judge([*records, inspection(holder(mib=5))]).verdict == verdict


@pytest.mark.parametrize(
    ("started", "unwatched", "training", "records", "reason"),
    [
        (False, [], [], [], "The command ran no Python"),
        (False, [], [], samples([0] * 8), None),
        (True, [], [], [], "The job was too short to judge"),
        (True, ["/usr/bin/python3"], [], [], "The command ran /usr/bin/python3, which cannot import fitguard"),
        (True, ["/usr/bin/python3"], [], samples([0] * 8), None),
        (True, ["/a", "/b"], ["/b"], samples([0] * 8), "The command ran /b, which"),
    ],
)
def test_a_python_that_was_not_watched_is_a_doubt_unless_it_only_helped(started, unwatched, training, records, reason):
    result = judge([*records, Pythons(started=started, unwatched=unwatched, unwatched_training=training)])
    assert result.verdict == ("inconclusive" if reason else "clean")
    assert (result.reason or "").startswith(reason or "")


@pytest.mark.parametrize(("fit", "ending"), [(1, "finished"), (1, "interrupted"), (0, "interrupted"), (0, "crashed")])
def test_a_job_that_was_cut_off_before_an_epoch_had_ended_is_not_clean(fit, ending):
    report = report_of(by_step([0] * 30, every=50, fit=fit), ending)
    assert report.verdict == "inconclusive" and report.reason.startswith("No epoch has ended")


@pytest.mark.parametrize(("ending", "verdict"), [("finished", "clean"), ("crashed", "inconclusive")])
def test_a_data_step_that_is_over_in_a_moment_passes(ending, verdict):
    assert report_of(by_step([0, 50], phase=Phase(number=1, unit="second")), ending).verdict == verdict


@pytest.mark.parametrize(("stops_at", "verdict"), [(48, "leak"), (26, "clean")])
def test_a_holder_counts_on_after_the_last_look_as_far_as_the_totals_rose(stops_at, verdict):
    """The totals alone show no growth at their end, since something else is freed there."""
    levels = [2 * min(epoch, stops_at) - 3 * max(0, epoch - 44) for epoch in range(1, 49)]
    looks = [
        inspection(holder(items=8, size=16 * MIB, length=epoch, held_bytes=2 * epoch * MIB), epochs=(epoch - 8, epoch))
        for epoch in (10, 18, 26)
    ]
    assert judge([*samples(levels), *looks]).verdict == verdict

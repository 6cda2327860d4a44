import json

import pytest

from fitguard.errors import UsageError
from fitguard.settings.cluster import read_member

WORKERS = {"worker": ["a:1", "b:1"]}
SERVED = {"ps": ["p:1"], "worker": ["a:1"], "chief": ["c:1"]}


def member(cluster, role, index=0):
    return read_member(json.dumps({"cluster": cluster, "task": {"type": role, "index": index}, "environment": "cloud"}))


def test_members_of_one_job_agree_on_its_key_and_its_leader():
    first, second = member(WORKERS, "worker"), member(WORKERS, "worker", "1")
    assert (first.name, first.leads, second.name, second.leads) == ("worker-0", True, "worker-1", False)
    assert first.job == second.job == member(WORKERS, "evaluator").job != member(SERVED, "ps").job
    assert member(SERVED, "worker").job == member(dict(reversed(SERVED.items())), "chief").job
    assert member(SERVED, "worker").finishers == ["chief-0"]
    assert member({"chief": ["c:1"], **WORKERS}, "worker").finishers == ["chief-0", "worker-0", "worker-1"]


@pytest.mark.parametrize("text", ["", " \n", "{}", '{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker"}}'])
def test_a_single_task_is_no_job(text):
    assert read_member(text) is None


@pytest.mark.parametrize("text", ["{'cluster': {}}", "[]", '{"task": {"index": "first"}}', '{"a":' * 100_000])
def test_a_malformed_config_is_named(text):
    with pytest.raises(UsageError, match="TF_CONFIG"):
        read_member(text)

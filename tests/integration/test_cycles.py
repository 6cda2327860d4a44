"""Reference cycles that hold data are named with their line, never fail a run, and are cured by the advice."""

import pytest

from fitguard.sizes import MIB

LOOP = """
import gc, sys, weakref
import numpy as np
import fitguard
fixed = sys.argv[1] == "fixed"
gc.set_threshold(100_000)  # As if they had grown old.
{}
for epoch in fitguard.epochs(range(8)):
    for _ in range(4):
        step(np.ones(2**19))
print(len(gc.garbage), gc.get_debug())
"""
CYCLES = {
    "Node.parent": """
class Node:
    def __init__(self, data, parent=None):
        self.data, self.children = data, []
        self.parent = weakref.ref(parent) if fixed and parent else parent  # here
    def __del__(self):
        print("freed")
def step(data):
    root = Node(None)
    root.children.append(Node(data, root))
""",
    "halve": """
def step(data):
    def halve(size):  # here
        return halve(size // 2) if size else data[0]
    halve(8)
    if fixed:
        halve = None
""",
}


@pytest.mark.parametrize("link", CYCLES)
def test_a_cycle_is_named_and_its_finalizers_run_once(project, link):
    lines = project.write(LOOP.format(CYCLES[link])).read_text().splitlines()
    result = project.run("train.py", "cyclic")
    assert (result.code, result.report["verdict"], result.report["faults"]) == (0, "clean", []), result.stderr
    assert sorted(result.stdout.splitlines()) == sorted(project.python("train.py", "cyclic").stdout.splitlines())
    [finding] = result.report["findings"]
    assert (finding["kind"], finding["severity"], finding["per"]) == ("reference-cycles", "minor", "epoch")
    assert finding["rate"] == pytest.approx(16 * MIB, rel=0.05)
    assert f"`{link}`" in result.stderr and lines[finding["locations"][0]["line"] - 1].endswith("# here")
    fixed = project.run("train.py", "fixed")
    assert fixed.report["findings"] == [] and max(one.get("freed", 0) for one in fixed.records("sample")[1:]) < MIB

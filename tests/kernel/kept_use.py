"""Prints what the meter says of a holder that is read and of one that is not. An argument is MiB to take afterwards."""

import json
import sys

import numpy as np

from fitguard.boot.current import recorder

answers = {}
for size in (2**15, 2**19):  # NumPy asks for huge pages for the larger.
    holders = {f"{name} {size}": [np.ones(size) for _ in range(12)] for name in ("read", "unread")}
    for name, items in holders.items():
        recorder.meter.mark(name, items)
    recorder.meter.check_new_marks()
    sum(map(np.sum, holders[f"read {size}"]))
    for _ in range(2):
        pressure = [np.ones(2**17) for _ in range(int(sys.argv[1]))]
        del pressure
    found = recorder.meter.result()
    answers |= {name: found[name].is_used if found[name].sampled else None for name in holders}
print(json.dumps(answers))

import gc
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from fitguard.inspection.inspector import Inspector
from recorders import new_recorder

table = {}


def test_walks_beside_threads_that_build_objects_disturb_nothing():
    interval = sys.getswitchinterval()

    def walk(_):
        inspector = Inspector("1", new_recorder().adapters)
        return [inspector.inspect(epoch, 0) for epoch in range(4)][-1]

    def build():
        while not all(walker.done() for walker in walkers):
            table[len(table)] = tuple(time.sleep(0.0001) for _ in range(3))

    with ThreadPoolExecutor(3) as threads:
        walkers = [threads.submit(walk, index) for index in range(2)]
        threads.submit(build).result()
    assert all(walker.result() for walker in walkers)
    assert (gc.isenabled(), sys.getswitchinterval()) == (True, interval)


ENDING_THREADS = """
import _thread, os, sys, time
from fitguard.inspection.allocations import AllocationTrace
sys.addaudithook(lambda event, _: event == "sys.setprofile" and sum(number for number in range(20_000)))
sys.setswitchinterval(1e-5)
def start_short_threads():
    while True:
        for _ in range(4):
            _thread.start_new_thread(time.sleep, (0.001,))
        time.sleep(0.001)
_thread.start_new_thread(start_short_threads, ())
for _ in range(3):
    trace = AllocationTrace(small_objects=False)
    time.sleep(0.05)
    trace.stop()
os._exit(0)
"""


def test_memray_stops_safely_beside_an_audit_hook_and_threads_that_end():
    variables = os.environ | {"PYTHONMALLOC": "debug"}
    assert subprocess.run([sys.executable, "-c", ENDING_THREADS], env=variables, timeout=100).returncode == 0

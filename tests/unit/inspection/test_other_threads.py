import gc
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

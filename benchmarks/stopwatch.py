"""`geoflood run` on one thread, with its seconds: all, those outside tasks, and the busiest lane's.

A lane's serial work is that of its writer, and its stages that have a single task.
"""

import sys
import time
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

start = time.perf_counter()

from geoflood import __main__ as command  # noqa: E402

sys.meta_path.insert(0, command._NotNeeded())

from geoflood.chunks import lanes, tasks  # noqa: E402

run_tasks, consume_one = tasks.run_tasks, tasks._Relay._consume_one
seconds, lane = Counter(), None


def timed_tasks(given, progress, *pace):
    began = time.perf_counter()
    results = run_tasks(given, progress, *pace)
    seconds[lane if len(given) == 1 else "tasks"] += time.perf_counter() - began
    return results


def timed_writer(relay):
    began = time.perf_counter()
    went_on = consume_one(relay)
    seconds.update({lane: (taken := time.perf_counter() - began), "tasks": -taken})
    return went_on


def in_turn(given):
    global lane
    results = []
    for number, write in enumerate(given):
        lane = number
        results.append(write())
    lane = None
    return results


# Before the modules that take them from there.
tasks.run_tasks, lanes.side_by_side = timed_tasks, in_turn
sys.argv[1:1] = ["run", "--quiet", "--overwrite"]
with patch.object(tasks._Relay, "_consume_one", timed_writer), suppress(SystemExit):
    command.main()
whole, by_lane = time.perf_counter() - start, [seconds[number] for number in range(3)]
print("seconds", whole, whole - seconds["tasks"] - sum(by_lane), max(by_lane))

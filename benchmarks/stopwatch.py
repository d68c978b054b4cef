"""Time a command on one thread: in all, outside tasks, and the longest pipeline.

A pipeline's serial work is that of its writer, and its stages that have a single task.
"""

import time
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

start = time.perf_counter()

from geoflood import __main__ as command  # noqa: E402

command.block_optional_imports()

from geoflood.chunks import pipelines, tasks  # noqa: E402

run_tasks, consume_one = tasks.run_tasks, tasks._OrderedConsumer._consume_one
seconds, pipeline = Counter(), None


def timed_tasks(given, progress, *pace):
    began = time.perf_counter()
    results = run_tasks(given, progress, *pace)
    seconds[pipeline if len(given) == 1 else "tasks"] += time.perf_counter() - began
    return results


def timed_writer(relay):
    began = time.perf_counter()
    went_on = consume_one(relay)
    seconds.update({pipeline: (taken := time.perf_counter() - began), "tasks": -taken})
    return went_on


def in_turn(given):
    global pipeline
    results = []
    for number, write in enumerate(given):
        pipeline = number
        results.append(write())
    pipeline = None
    return results


# Before the modules that take them from there.
tasks.run_tasks, pipelines.run_pipelines = timed_tasks, in_turn
with patch.object(tasks._OrderedConsumer, "_consume_one", timed_writer), suppress(SystemExit):
    command.main()
whole, by_pipeline = time.perf_counter() - start, [seconds[number] for number in range(3)]
print("seconds", whole, whole - seconds["tasks"] - sum(by_pipeline), max(by_pipeline))

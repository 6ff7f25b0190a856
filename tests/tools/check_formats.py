"""Checks that real parsers take the trace and the metrics, and that awkward names come out as text."""

import json
import re
import subprocess
import sys

# AWKWARD_NAME of tools.h, with U+FFFD for each byte that is not UTF-8.
NAME = 'a"b\\c\nd\te\x7f},\u00e9' + "\ufffd" * 6
TIME_LIMIT_S = 60


def require(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"not true: {what}")


def output_of(program: str, what: str) -> str:
    return subprocess.run([program, what], stdout=subprocess.PIPE, check=True, timeout=TIME_LIMIT_S).stdout.decode()


def check_trace(trace: str) -> None:
    events = json.loads(trace)["traceEvents"]
    timed = [event for event in events if event["ph"] != "M"]
    threads = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    names = {event["name"] for event in timed}
    require({event["cat"] for event in timed} == {"poll", "park", "steal", "io"}, "every kind of event is there")
    require(all(event["ts"] > 0 and event["tid"] in threads for event in timed), "each has a time and a thread")
    require(all(event["dur"] >= 0 for event in timed if event["ph"] == "X"), "spans have durations")
    require(NAME in names, "the task's name comes back")
    require("\u00e9" * 31 + "\ufffd" in names, "a name that is cut short is still text")
    require(any(name.startswith("weft-" + NAME[:8]) for name in threads.values()), "threads have the pool's name")


def check_metrics(metrics: str) -> None:
    subprocess.run(["promtool", "check", "metrics"], input=metrics.encode(), check=True, timeout=TIME_LIMIT_S)
    samples = [line.rsplit(" ", 1) for line in metrics.split("\n") if line and not line.startswith("#")]
    require(len({series for series, _ in samples}) == len(samples), "no two samples have the same labels")
    label = re.sub(r'["\\]', r"\\\g<0>", NAME).replace("\n", "\\n")
    require([f'weft_pool_spawned_tasks_total{{pool="{label}",position="1"}}', "3"] in samples, "the pool's count")


def main() -> None:
    check_trace(output_of(sys.argv[1], "trace"))
    check_metrics(output_of(sys.argv[1], "metrics"))
    print("the trace is JSON, and promtool takes the metrics")


if __name__ == "__main__":
    main()

"""Greenlets take turns on one stack, at differing depths of C calls."""

import os
import re
from pathlib import Path

from greenlet import getcurrent, greenlet


def count(step, depth):
    if depth:
        return sorted([0], key=lambda _: count(step, depth - 1))
    for number in range(0, 100, step):
        getcurrent().parent.switch(number)
    return None


counters = [greenlet(lambda step=step: count(step, step)) for step in (1, 2, 5)]
print([counter.switch() for _ in range(10) for counter in counters])
status = Path("/proc/thread-self/status").read_text()
os.write(3, "".join(re.findall(r"^x86_Thread_features:.*", status, re.M)).encode())

"""Timing whole commands against each other."""

import subprocess
import time
from dataclasses import dataclass

from support.tools import need


@dataclass
class Contender:
    name: str
    command: list
    statuses: tuple = (0,)
    rounds: int = 15
    best: float = float("inf")  # seconds
    peak: float = 0  # MiB resident
    output: str = ""

    def row(self, ours):
        """The cells for milliseconds, the ratio to ours, and memory."""
        return f"{self.best * 1000:,.0f} | {self.best / ours.best:.1f} | {self.peak:.0f}"


def run_once(contender, directory, wrapper=()):
    with open(directory / "input") as stdin, open(directory / "output", "w") as stdout:
        streams = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.DEVNULL}
        start = time.perf_counter()
        status = subprocess.call([*wrapper, *contender.command], **streams)
        contender.best = min(contender.best, time.perf_counter() - start)
    assert status in contender.statuses, f"{contender.command} exited with {status}"


def race(contenders, directory, input_text=""):
    """Run them in turns, so that a busy spell on the machine slows all alike."""
    (directory / "input").write_text(input_text)
    for contender in contenders:
        # By GNU time, since a child of this process would start out with our own peak.
        run_once(contender, directory, [need("time"), "-qf%M", "-o", directory / "peak"])
        contender.peak = int((directory / "peak").read_text()) / 1024
        contender.output = (directory / "output").read_text()
    for turn in range(1, max(contender.rounds for contender in contenders)):
        for contender in contenders:
            if turn < contender.rounds:
                run_once(contender, directory)

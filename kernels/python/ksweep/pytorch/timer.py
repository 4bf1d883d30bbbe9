"""The device timer: a graph's replay between two events, with the launch's cost removed."""

import dataclasses
import functools
import math
import statistics
import time
from collections.abc import Callable

import torch

from ksweep.pytorch.platforms import Platform, Work

GATE_ROWS = 512
LEAD_PER_LAUNCH = 1.25  # more would idle the device, and lend power to the calls
LEAST_AMPLE_S, MOST_AMPLE_S = 1e-3, 20e-3
AMPLE_TRIES = 3
CALIBRATION_KERNELS = 16
CALIBRATION_REPLAYS = 32

# See is_slowed() of the backend cuda. Here the least kernel takes 1 us, so the step is a sixth.
PROBE_KERNELS, PROBE_TRIES, PROBE_LEAD_S, SLOWED = 64, 3, 300e-6, 1.1


@dataclasses.dataclass
class Recording:
    """A device starts some graphs only when all of the launch is done, which can take a microsecond
    a kernel. Those need a lead. Others it runs as they come, and a long one's launch then waits for
    the device, through any lead. The first replays tell which it is, by a lead that is ample."""

    replay: Work
    lead_s: float
    needs_lead: bool = False
    tries_left: int = AMPLE_TRIES
    align: Callable[[], object] = lambda: None

    def learn(self, launch_s: float) -> None:
        self.needs_lead |= self.tries_left > 0 and launch_s < self.lead_s / 2
        self.tries_left -= 1
        if self.needs_lead:
            self.lead_s = min(LEAD_PER_LAUNCH * launch_s, MOST_AMPLE_S)
        elif self.tries_left == 0:
            self.lead_s = 0


class Timer:
    """Gates, queued ahead of the first event, give the host its lead."""

    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.start, self.end = platform.event(), platform.event()
        # One thread sums each column: a long kernel that is quick to launch and draws no power.
        self.columns = torch.zeros(2, GATE_ROWS, 2, dtype=torch.int64, device=platform.device)
        sums = functools.partial(torch.cumsum, self.columns[0], 0, out=self.columns[1])
        gate = self.chain(sums, 1)
        self.gate, self.gate_s = gate.replay, 20e-6  # a guess, by which to measure it
        self.gate_s = self.usual_s(gate)
        once_s, twice_s = (
            self.usual_s(self.chain(self.columns[0, 0].neg_, times * CALIBRATION_KERNELS))
            for times in (1, 2)
        )
        self.idle_s = max(2 * once_s - twice_s, 0)  # what no kernels would read
        self.probe = self.chain(self.columns[0, 0].neg_, PROBE_KERNELS).replay
        self.fresh_probe_s = min(self.probe_s() for _ in range(PROBE_TRIES))

    def probe_s(self) -> float:
        """Always with a lead: a profiler that comes later makes the launch slow."""
        return self.time_s(Recording(self.probe, PROBE_LEAD_S))

    def is_slowed(self) -> bool:
        return all(self.probe_s() > SLOWED * self.fresh_probe_s for _ in range(PROBE_TRIES))

    def record(self, work: Work) -> Recording:
        """A launch that does not wait takes a fraction of the time that recording did."""
        begun_s = time.perf_counter()
        replay = self.platform.capture(work)
        recorded_s = time.perf_counter() - begun_s
        return Recording(replay, min(max(recorded_s, LEAST_AMPLE_S), MOST_AMPLE_S))

    def chain(self, kernel: Callable[[], object], count: int) -> Recording:
        def work() -> None:
            for _ in range(count):
                kernel()

        kernel()
        return self.record(work)

    def usual_s(self, recording: Recording) -> float:
        """The mean of the middle half: on a coarse clock, a median would be off by up to a tick."""
        readings_s = sorted(self.reading_s(recording) for _ in range(CALIBRATION_REPLAYS))
        return statistics.fmean(readings_s[CALIBRATION_REPLAYS // 4 : -CALIBRATION_REPLAYS // 4])

    def reading_s(self, recording: Recording) -> float:
        for _ in range(1 + math.ceil(recording.lead_s / self.gate_s)):
            self.gate()
        begun_s = time.perf_counter()
        recording.align()
        self.start.record()
        recording.replay()
        self.end.record()
        recording.learn(time.perf_counter() - begun_s)
        self.end.synchronize()
        return 1e-3 * float(self.start.elapsed_time(self.end))

    def time_s(self, recording: Recording) -> float:
        return max(self.reading_s(recording) - self.idle_s, 1e-9)

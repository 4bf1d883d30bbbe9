"""The device timer: a graph's replay between two events, with the launch's cost removed."""

import dataclasses
import math
import statistics
import time

import torch

from ksweep.pytorch.platforms import Platform, Work

GATE_KERNELS = 32
GATE_LIMIT_S = 2e-3
CALIBRATION_REPLAYS = 32


@dataclasses.dataclass
class Recording:
    replay: Work
    launch_s: float = 100e-6  # how long the host took to queue it, last time


class Timer:
    def __init__(self, platform: Platform) -> None:
        self.platform = platform
        self.start, self.end = platform.event(), platform.event()
        self.counter = torch.zeros(1, device=platform.device).add_(1)
        self.gate, self.gate_s = self.chain(GATE_KERNELS), GATE_KERNELS * 1e-6
        half_s, self.gate_s = map(self.usual_s, (self.chain(GATE_KERNELS // 2), self.gate))
        self.idle_s = max(2 * half_s - self.gate_s, 0)  # what no kernels would read

    def chain(self, kernels: int) -> Work:
        counter = self.counter

        def work() -> None:
            for _ in range(kernels):
                counter.add_(1)

        return self.platform.capture(work)

    def usual_s(self, replay: Work) -> float:
        """The mean of the middle half: on a coarse clock, a median would be off by up to a tick."""
        recording = Recording(replay)
        readings_s = sorted(self.reading_s(recording) for _ in range(CALIBRATION_REPLAYS))
        return statistics.fmean(readings_s[CALIBRATION_REPLAYS // 4 : -CALIBRATION_REPLAYS // 4])

    def reading_s(self, recording: Recording) -> float:
        """Gates of tiny kernels keep the device busy until the whole sample is queued, so that a
        slow host cannot leave it idle between the events."""
        for _ in range(math.ceil(min(2 * recording.launch_s, GATE_LIMIT_S) / self.gate_s)):
            self.gate()
        begun_s = time.perf_counter()
        self.start.record()
        recording.replay()
        self.end.record()
        recording.launch_s = time.perf_counter() - begun_s
        self.end.synchronize()
        return 1e-3 * float(self.start.elapsed_time(self.end))

    def time_s(self, recording: Recording) -> float:
        return max(self.reading_s(recording) - self.idle_s, 1e-9)

"""The rule itself. A series is replayed night by night, so no state is kept between runs.

Costs are as in `baseline`. docs/verdicts.md gives the rule in words.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from nightbench.records import median
from nightbench.records.verdict import Cause, State
from nightbench.verdict.baseline import RECENT, Baseline

WARM_UP = 5  # nights before the first verdict, and before a faster level is adopted
CLEAR = 1.5  # times the noise: beyond it, two nights show what otherwise takes three
FAR = 2.0  # times the noise: beyond it, one night is enough if every process agrees
PATIENCE = 5  # slow nights that confirm even if some of their processes were normal
NEWS = 10  # nights for which an improvement is still shown


@dataclass(frozen=True)
class Shift:
    """A departure from `level`, by `size`, that began at position `first` of the costs."""

    first: int
    level: float
    size: float
    cause: Cause = "step"


class Replay:
    """Takes each night's cost in turn; its public attributes describe the last one."""

    def __init__(self, least_change: float, least_drift: float) -> None:
        self.costs: list[float] = []
        self.state: State = "new"
        self.shift: Shift | None = None
        self.level = self.noise = self.band = 0.0  # what the night was held against
        self.confirmed_at = -1  # the position of the night that confirmed the last regression
        self.good_nights = 0  # in a row, since a regression that is still open
        self._least_change = least_change
        self._least_drift = least_drift
        self._baseline = Baseline()
        self._streak: list[float] = []  # nights in a row beyond one edge of the band
        self._improvement: Shift | None = None

    def add(self, cost: float, processes: Sequence[float] = ()) -> None:
        """`processes` are the costs behind `cost`, on a night that was measured again."""
        self.costs.append(cost)
        if len(self.costs) <= WARM_UP:
            self._baseline.add(cost)
        elif self.shift and self.state == "regressed":
            self._await_recovery(self.shift, cost, processes)
        else:
            self._watch(cost, processes)

    def accept(self) -> None:
        """Take the level of the last night as normal."""
        if self.state == "new":
            return
        if self.shift:
            since = self.costs[self.shift.first :][-RECENT:]
            self._restart([cost for cost in since if abs(cost - since[-1]) <= 2 * self.band])
        self._baseline.accepted = self.level = self._baseline.level
        self.state, self.shift, self._improvement, self.good_nights = "same", None, None, 0

    def _watch(self, cost: float, processes: Sequence[float]) -> None:
        baseline, streak = self._baseline, self._streak
        self.state, self.shift = "same", None
        if streak and not self._extends_streak(cost):
            for earlier in streak:
                baseline.add(earlier)
            streak.clear()
        if not streak:
            self.level, self.noise = baseline.level, baseline.noise()
            self.band = max(self.noise, self._least_change)
            if cost > self.level + self.band:
                # A series that has crept up has not stepped away from where it was weeks ago.
                self.level = max(self.level, baseline.recent_level())
        if cost > self.level + self.band:
            self._slower(cost, processes)
        elif cost < self.level - self.band:
            self._faster(cost)
        else:
            baseline.add(cost)
        if cost > baseline.accepted + self._least_drift:
            self._check_drift(min(processes, default=cost))
        if self._improvement and not self.shift:
            self._recall(self._improvement)

    def _extends_streak(self, cost: float) -> bool:
        if self._streak[0] > self.level:
            return cost > self.level + self.band
        return cost < self.level - self.band

    def _slower(self, cost: float, processes: Sequence[float]) -> None:
        streak, clear = self._streak, self.level + CLEAR * self.noise
        streak.append(cost)
        best = min(processes, default=cost)
        lasting = len(streak) >= 3 or (
            len(streak) == 2 and min(streak) > max(clear, self._baseline.worst())
        )
        far = best > self.level + max(FAR * self._baseline.slow_noise(), 2 * self._least_change)
        # A process at normal speed points to a busy host, but cannot excuse night after night.
        holds_up = best > self.level + self.band or len(streak) == PATIENCE
        if holds_up and (lasting or (far and processes)):
            self._confirm(self._streak_shift())
        elif far or cost > clear or len(streak) > 1:
            self.state, self.shift = "suspect", self._streak_shift()

    def _faster(self, cost: float) -> None:
        streak = self._streak
        streak.append(cost)
        far = max(streak) < self.level - max(FAR * self.noise, self._least_change)
        if len(streak) >= 3 or (len(streak) == 2 and far):
            self.state, self.shift = "improved", self._streak_shift()
        # A lesser gain joins the baseline by degrees, or normal would be a regression after a
        # lucky week.
        if len(streak) == WARM_UP and far:
            self._improvement = self.shift
            self._restart(streak)
        elif len(streak) == WARM_UP:
            self._baseline.add(streak.pop(0))

    def _streak_shift(self) -> Shift:
        """A merely noisy night just before a large step is not the step's first night."""
        excess = [cost - self.level for cost in self._streak]
        while abs(excess[0]) < abs(excess[-1]) / 3 and abs(excess[0]) < 2 * self.band:
            del excess[0]
        return Shift(len(self.costs) - len(excess), self.level, median(excess))

    def _check_drift(self, best: float) -> None:
        accepted = self._baseline.accepted
        size = self._baseline.recent_level() - accepted
        least = max(self._least_drift, CLEAR * self.noise)
        if self.state == "regressed" or min(size, best - accepted) <= least:
            return
        # It began where the series last spent three nights near the accepted level.
        first = len(self.costs) - 1
        while first > 3 and median(self.costs[first - 3 : first]) > accepted + size / 4:
            first -= 1
        self._confirm(Shift(first - 1, accepted, size, "drift"))

    def _recall(self, improvement: Shift) -> None:
        if len(self.costs) - improvement.first <= NEWS:
            self.state, self.shift = "improved", improvement
        else:
            self._improvement = None

    def _confirm(self, regression: Shift) -> None:
        self.state, self.shift, self.level = "regressed", regression, regression.level
        self._improvement, self.confirmed_at = None, len(self.costs) - 1
        self._streak.clear()

    def _await_recovery(self, regression: Shift, cost: float, processes: Sequence[float]) -> None:
        """The baseline stands still meanwhile, or it would absorb what nobody has fixed."""
        halfway = regression.size / 2
        good = cost <= self.level + max(min(self.noise, halfway), self._least_change)
        self.good_nights = self.good_nights + 1 if good else 0
        # Recovery takes the same evidence as confirmation: the smaller the step, the more.
        needed = 3
        if regression.size > FAR * self.noise:
            needed = 1 if processes and max(processes) < self.level + halfway else 2
        if self.good_nights < needed:
            return
        recovered = self.costs[-self.good_nights :]
        self.state, self.shift, self.good_nights = "same", None, 0
        if regression.cause == "drift":
            self._restart(recovered)
        else:
            for night in recovered:
                self._baseline.add(night)

    def _restart(self, costs: Sequence[float]) -> None:
        """Begin again at a new level, but remember the noise."""
        self._baseline = Baseline(costs, self._baseline.noise())
        self._streak.clear()

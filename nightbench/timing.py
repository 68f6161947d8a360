"""The only timer: warm-up, device synchronisation, and when to stop."""

import math
from collections.abc import Callable
from time import perf_counter

Action = Callable[[], object]

# Long enough for caches, plans and clocks to settle.
WARM_UP_SECONDS = 0.2
# A shorter call is repeated within a sample, so that the timer and the launch do not show in it.
SHORTEST_SAMPLE_SECONDS = 0.01
# The fewest that give a median which one outlier cannot move; taken even past the budget.
FEWEST_SAMPLES = 3


def _no_wait() -> None:
    """The CPU has finished when the call returns."""


def time_call(action: Action, synchronize: Action = _no_wait, repeats: int = 1) -> float:
    """Seconds a call. `synchronize` waits for the device, as `torch.cuda.synchronize` does."""
    synchronize()
    start = perf_counter()
    for _ in range(repeats):
        action()
    synchronize()
    return (perf_counter() - start) / repeats


def sample(
    action: Action, synchronize: Action = _no_wait, *, count: int = 20, budget: float = 15.0
) -> list[float]:
    """Warm up, then take `count` samples of seconds a call, or fewer if `budget` runs out."""
    start = perf_counter()
    time_call(action, synchronize)  # pays for plans and kernels, so it says nothing of the rest
    quickest = SHORTEST_SAMPLE_SECONDS
    warm_from = perf_counter()
    # After a very slow first call, further warm-up would only eat the budget.
    while warm_from - start < budget / 10 and perf_counter() - warm_from < WARM_UP_SECONDS:
        quickest = min(quickest, time_call(action, synchronize))
    repeats = math.ceil(SHORTEST_SAMPLE_SECONDS / max(quickest, 1e-7))

    samples: list[float] = []
    while len(samples) < count:
        samples.append(time_call(action, synchronize, repeats))
        next_would_end = perf_counter() - start + samples[-1] * repeats
        if len(samples) >= FEWEST_SAMPLES and next_would_end > budget:
            break
    return samples

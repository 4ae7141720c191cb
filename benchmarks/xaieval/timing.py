"""Side-by-side timing on one thread, in process CPU time."""

import time
from collections.abc import Callable, Mapping

import numpy as np
import torch


def race(contestants: Mapping[str, Callable[[int], object]], rounds: int) -> tuple[dict[str, list], dict[str, list]]:
    """Run the contestants in turn, each with the round as its seed: their seconds and results in each round."""
    torch.set_num_threads(1)
    seconds, results = {name: [] for name in contestants}, {name: [] for name in contestants}
    for seed in range(rounds):
        for name, run in contestants.items():
            start = time.process_time()
            result = run(seed)
            seconds[name].append(time.process_time() - start)
            results[name].append(np.asarray(result.detach() if torch.is_tensor(result) else result, dtype=float))
    return seconds, results

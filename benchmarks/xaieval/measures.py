"""The localisation measures beside Quantus, on 256 smooth 224 px maps with a box each.

OMP_NUM_THREADS=1 uv run --package xaieval python benchmarks/xaieval/measures.py
"""

import numpy as np
import quantus
import torch
from timing import race
from torch.nn import functional

from xaieval.localisation import box_masks, hit_rate, relevance_mass, top_share

CASES, SIDE = 256, 224
PERCENTS = (1, 2, 5, 10, 20, 30, 40, 50)


def main() -> None:
    torch.manual_seed(0)
    smooth = functional.interpolate(torch.rand(CASES, 1, 7, 7), SIDE, mode="bilinear")
    maps = (smooth + 0.1 * torch.rand_like(smooth))[:, 0]
    corners = torch.randint(SIDE - 80, (CASES, 1, 2))
    masks = box_masks(torch.cat([corners, corners + 80], dim=2).tolist(), (SIDE, SIDE))
    batch = maps[:, None].numpy()
    arguments = {"model": None, "x_batch": batch, "y_batch": np.zeros(CASES), "a_batch": batch, "channel_first": True}

    def peer(metric, **settings):
        return metric(disable_warnings=True, **settings)(s_batch=masks[:, None].numpy(), **arguments)

    def peer_top(percent):
        return peer(quantus.TopKIntersection, k=round(percent * SIDE**2 / 100))

    pairs = {
        "hit rate": (lambda _: hit_rate(maps, masks), lambda _: peer(quantus.PointingGame)),
        "relevance mass": (lambda _: relevance_mass(maps, masks), lambda _: peer(quantus.RelevanceMassAccuracy)),
        "top 5% share": (lambda _: top_share(maps, masks, 5), lambda _: peer_top(5)),
        "top n% share, 8 values of n": (
            lambda _: top_share(maps, masks, PERCENTS),
            lambda _: np.transpose([peer_top(percent) for percent in PERCENTS]),
        ),
    }
    for name, (ours, theirs) in pairs.items():
        rounds, results = race({"ours": ours, "quantus": theirs}, rounds=3)
        seconds = {who: min(taken) for who, taken in rounds.items()}
        difference = np.abs(results["ours"][0] - results["quantus"][0]).max()
        times = ", ".join(f"{who} {1000 * taken / CASES:.3f} ms a map" for who, taken in seconds.items())
        print(f"{name}: {times}, {seconds['quantus'] / seconds['ours']:.1f}x, largest difference {difference:.1g}")


if __name__ == "__main__":
    main()

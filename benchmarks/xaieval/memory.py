"""Resident memory over 1,000 calls of each explainer, on a small network with few samples. Linux only.

OMP_NUM_THREADS=1 uv run --package xaieval python benchmarks/xaieval/memory.py
"""

import dataclasses
import resource
from pathlib import Path

import torch
from torch import nn

from xaieval.explainers import EXPLAINERS

FEW = {"samples": 2, "steps": 2, "segments": 4, "epochs": 1}


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    torch.manual_seed(0)
    features = [nn.Conv2d(1, 16, 3), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Conv2d(16, 16, 3), nn.ReLU()]
    model = nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(16, 2))
    images = torch.rand(4, 1, 32, 32)
    for name, kind in EXPLAINERS.items():
        settings = {field.name: FEW[field.name] for field in dataclasses.fields(kind) if field.name in FEW}
        explainer, readings = kind(model, references=images, **settings), []
        for calls in (50, 1000):
            for _ in range(calls):
                explainer(images[:1], 1)
            readings.append(resident_megabytes())
        print(f"{name}: {readings[1] - readings[0]:+.1f} MB")


if __name__ == "__main__":
    main()

"""The cost of one training step: plain, with each explanation loss, and with a Grad-CAM pass per sample.

uv run benchmarks/explsup/step.py [--size 224] [--last-stage layer1] [--rounds 5]
"""

import argparse
import copy
import random
import time
from statistics import median

import torch
from torch.nn import functional

from explsup import GradCam, Gradia, Haics, Overlap, ResGaussian, ResLearnable
from radcore.gradcam import capturing, grad_cam
from radtrain import Architecture, build_network

BATCH = 20  # the RXD paper's


def contestants(network, images, labels, masks):
    """Each way to compute a step's loss. All run the same network in the same memory format."""
    closed, traced = GradCam(network, network.backbone, head=network.head.linear), GradCam(network, network.backbone)

    def supervised(explain, loss):
        def step():
            logits, maps = explain(images, labels)
            return functional.cross_entropy(logits, labels) + loss(maps, masks)

        return step

    def pass_per_sample(images, labels):
        """The usual recipe: each sample gets a forward pass of its own, and `backward` on its score."""
        maps = []
        for image, label in zip(images.split(1), labels, strict=True):
            with capturing(network.backbone) as features:
                score = network(image)[0, label]
            score.backward(retain_graph=True)
            maps.append(grad_cam(features[-1], score, relu=False))
        network.zero_grad()
        return network(images), torch.cat(maps)

    def lean_pass_per_sample(images, labels):
        """The cheapest form of it: each sample's backward pass stops at the feature map."""
        maps = [traced(image, label).maps for image, label in zip(images.split(1), labels.split(1), strict=True)]
        return network(images), torch.cat(maps)

    stride = images.shape[2] // closed(images[:2]).maps.shape[1]
    losses = {"Overlap": Overlap(), "RXD-G": ResGaussian(), "RXD-L": ResLearnable(stride)}
    losses |= {"HAICS": Haics(), "GRADIA": Gradia()}
    return {
        "plain": lambda: functional.cross_entropy(network(images), labels),
        **{name: supervised(closed, loss) for name, loss in losses.items()},
        "RXD-G, autograd": supervised(traced, ResGaussian()),
        "RXD-G, a pass per sample": supervised(pass_per_sample, ResGaussian()),
        "RXD-G, a lean pass per sample": supervised(lean_pass_per_sample, ResGaussian()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--last-stage", default="")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    size = arguments.size
    network = build_network(Architecture(size=size, last_stage=arguments.last_stage), 2, weights="random").train()
    images, labels, masks = torch.rand(BATCH, 1, size, size), torch.arange(BATCH) % 2, torch.zeros(BATCH, size, size)
    masks[1::2, size // 3 : size // 2, size // 3 : size // 2] = 1
    steps, start = contestants(network, images, labels, masks), copy.deepcopy(network.state_dict())
    optimiser = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
    seconds = {name: [] for name in steps}
    for seed in range(arguments.rounds):
        # In a new order each round, because a step pays for the memory that the one before it gave back.
        for name, step in random.Random(seed).sample(list(steps.items()), len(steps)):
            network.load_state_dict(start)
            began = time.process_time()
            optimiser.zero_grad()
            step().backward()
            optimiser.step()
            seconds[name].append(time.process_time() - began)
    print("| Step | Median CPU ms | Times a plain step |\n| --- | --- | --- |")
    for name, times in seconds.items():
        print(f"| {name} | {1000 * median(times):.0f} | {median(times) / median(seconds['plain']):.2f} |")


if __name__ == "__main__":
    main()

"""advrobust beside torchattacks, Foolbox and the Adversarial Robustness Toolbox, on one thread in process CPU time.

uv run --with foolbox==3.3.4 --with adversarial-robustness-toolbox==1.20.1 benchmarks/advrobust/speed.py --help
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import foolbox
import numpy as np
import torch
import torchattacks
import typer
from art.attacks.evasion import SimBA as ToolboxSimBA
from art.estimators.classification import PyTorchClassifier
from subjects import MODELS, radiographs
from torch import Tensor, nn

from advrobust import EPSILONS, FGSM, PGD, Attack, SimBA, attack, success_curve

Contestants = dict[str, Callable[[], object]]
STEPS, RELATIVE_STEP = 10, 0.25


def curves(model: nn.Module, images: Tensor, labels: Tensor, iterate: bool) -> Contestants:
    """Each gives the number of images, right at first, that it fells at each budget."""
    with torch.no_grad():
        right = model(images).argmax(dim=1) == labels
    images, labels = images[right], labels[right]  # or the peers would spend time on images that we skip

    def ours(method: Attack) -> list[int]:
        curve = success_curve(model, images, labels, method)
        return [int((curve.fell_at <= epsilon).sum()) for epsilon in EPSILONS]

    def with_torchattacks(epsilon: float) -> int:
        pgd = torchattacks.PGD(model, epsilon, RELATIVE_STEP * epsilon, STEPS)
        found = (pgd if iterate else torchattacks.FGSM(model, epsilon))(images, labels)
        with torch.no_grad():
            return int((model(found).argmax(dim=1) != labels).sum())

    def with_foolbox() -> list[int]:
        method = foolbox.attacks.LinfPGD(rel_stepsize=RELATIVE_STEP, steps=STEPS) if iterate else foolbox.attacks.FGSM()
        return method(foolbox.PyTorchModel(model, (0, 1)), images, labels, epsilons=EPSILONS)[2].sum(dim=1).tolist()

    print(f"{len(images)} images right at first")
    default, variant = (PGD(STEPS), PGD(STEPS, RELATIVE_STEP)) if iterate else (FGSM(), FGSM(descend=True))
    return {
        "advrobust": lambda: ours(default),
        "advrobust, fixed step" if iterate else "advrobust, descending": lambda: ours(variant),
        "torchattacks": lambda: list(map(with_torchattacks, EPSILONS)),
        "Foolbox": with_foolbox,
    }


def simba(model: nn.Module, images: Tensor, labels: Tensor, basis: str, queries: int) -> Contestants:
    """Each gives the number of images that the model was asked about."""

    def ours() -> int:
        return int(attack(model, images, labels, SimBA(queries, basis), 1.0).queries.sum())

    def with_toolbox() -> int:
        softmax, asked = nn.Softmax(dim=1), []
        softmax.register_forward_pre_hook(lambda _, inputs: asked.append(len(inputs[0])))
        counted = nn.Sequential(model, softmax).eval()
        classifier = PyTorchClassifier(counted, nn.NLLLoss(), images.shape[1:], 2, clip_values=(0, 1))
        kind, block = "px" if basis == "pixel" else "dct", images.shape[2] // 8
        method = ToolboxSimBA(classifier, kind, queries // 2, epsilon=0.2, freq_dim=block, verbose=False)
        # It takes one image at a time, so its cost per query is the same on a quarter of them.
        method.generate(images[::4].numpy(), np.eye(2)[labels[::4]])
        return sum(asked)

    return {"advrobust": ours, "ART": with_toolbox}


def rounds_of(contestants: Contestants, rounds: int) -> Iterator[tuple[str, float, list]]:
    """Take turns, then give each contestant's median seconds and its results."""
    timings = {name: [] for name in contestants}
    for name in [*contestants] * rounds:
        start = time.process_time()
        result = contestants[name]()
        timings[name].append((time.process_time() - start, result))
    for name, runs in timings.items():
        yield name, float(np.median([seconds for seconds, _ in runs])), [result for _, result in runs]


def main(
    nih: Path,
    model: Annotated[str, typer.Option(help=" | ".join(MODELS))] = "resnet",
    attacks: str = "fgsm,pgd,dct,pixel",
    size: int = 64,
    images: int = 32,
    queries: int = 60,
    rounds: int = 3,
) -> None:
    """Time ten-point curves and SimBA. Our times include checking and copying the model."""
    torch.set_num_threads(1)
    training, test = radiographs(nih, size, images)
    network = MODELS[model](*training).requires_grad_(False)
    success_curve(network, test[0][:2], test[1][:2], FGSM())  # loads what torch imports on first use
    for name in attacks.split(","):
        print(f"\n{model}, {size} px, {name}")
        per_query = name in ("dct", "pixel")
        contestants = simba(network, *test, name, queries) if per_query else curves(network, *test, name == "pgd")
        costs = {}
        for library, seconds, results in rounds_of(contestants, rounds):
            costs[library] = seconds / np.median(results) if per_query else seconds
            # The least that we felled in any round stands beside the most that a peer did.
            counts = (np.min if library.startswith("advrobust") else np.max)(results, axis=0)
            ratio, unit = costs[library] / costs["advrobust"], "queries" if per_query else "felled"
            print(f"{library:22}{1000 * costs[library]:10.3f} ms {ratio:5.1f}x  {unit} {counts}")


if __name__ == "__main__":
    typer.run(main)

"""Time training epochs from image files, beside the stock PyTorch recipe, and compare validation AUC.

uv run benchmarks/training_epoch.py [--images 200] [--epochs 3] [--size 224]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch.nn import functional
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from raddata import Preprocessing, cache_images
from raddata.phantoms import chest_phantoms
from radtrain import Architecture, Examples, Schedule, Supervised, build_network, pick_device, predict
from radtrain.hardware import training_precision
from radtrain.loop import fit

FILE_SIZES = {"256 px files": (256, 256), "2544 x 3056 files": (2544, 3056)}


def write_files(folder, count, file_size, seed):
    """Phantoms in class folders. Enlarged ones get fresh grain, so that they compress like radiographs."""
    grain = np.random.default_rng(seed).normal(0, 2 * (file_size[0] > 256), file_size[::-1]).astype(np.float32)
    for number, phantom in enumerate(chest_phantoms(count, seed=seed, prevalence=0.5)):
        pixels = np.asarray(Image.fromarray(phantom.image).resize(file_size, Image.Resampling.BILINEAR)) + grain
        path = folder / str(int(bool(phantom.lesions))) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=95)


def loss(logits, labels):
    return functional.binary_cross_entropy_with_logits(logits[:, 0].float(), labels.float())


def stock(network, folder, size, schedule, device):
    """ImageFolder, a DataLoader with two workers, float32, the default memory format and AdamW."""
    steps = transforms.Compose([transforms.Grayscale(), transforms.Resize((size, size)), transforms.ToTensor()])
    network.to(device, memory_format=torch.contiguous_format).train()
    start = time.perf_counter()
    loader = DataLoader(datasets.ImageFolder(folder / "train", steps), schedule.batch_size, True, num_workers=2)
    fused, rates = schedule.optimiser(network, schedule.epochs * len(loader))
    optimiser = torch.optim.AdamW(
        [{"params": group["params"], "lr": group["initial_lr"]} for group in fused.param_groups]
    )
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, rates.lr_lambdas)
    for _ in range(schedule.epochs):
        for images, labels in loader:
            optimiser.zero_grad()
            loss(network(images.to(device)), labels.to(device)).backward()
            optimiser.step()
            rates.step()
    network.cpu()
    seconds = time.perf_counter() - start
    images, labels = next(iter(DataLoader(datasets.ImageFolder(folder / "validation", steps), 10**6)))
    return 0, seconds, roc_auc_score(labels, predict(network, images))


def ours(network, folder, size, schedule, device):
    def cached(part):
        paths = sorted((folder / part).glob("*/*.jpg"))
        labels = np.array([int(path.parent.name) for path in paths])
        return cache_images(paths, Preprocessing(size, crop_borders=False), folder / "cache"), labels

    start = time.perf_counter()
    images, labels = cached("train")
    decoded = time.perf_counter()
    fit(network, Supervised(network, loss), Examples(images=images, targets=labels), schedule, device=device)
    seconds = time.perf_counter() - decoded
    images, labels = cached("validation")
    return decoded - start, seconds, roc_auc_score(labels, predict(network, images))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"images": 200, "epochs": 3, "size": 224}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, device = parser.parse_args(), pick_device()
    schedule = Schedule(options.epochs, learning_rate=5e-4, head_rate_factor=10, weight_decay=0.01)
    print(f"{device}, {training_precision(device)}, {torch.get_num_threads()} threads, {options}")
    print("| Input | Recipe | Decoding once (s) | Epoch (s) | Ratio | Ratio with decoding | Validation AUC |")
    for name, file_size in FILE_SIZES.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_files(folder / "train", options.images, file_size, seed=0)
            write_files(folder / "validation", options.images, file_size, seed=1)
            measured = {}
            for recipe in (stock, ours):
                torch.manual_seed(0)
                network = build_network(Architecture(size=options.size, pooling="peak"), 1)
                decoding, seconds, auc = measured[recipe] = recipe(network, folder, options.size, schedule, device)
                reference = measured[stock][1]
                print(
                    f"| {name} | {recipe.__name__} | {decoding:.1f} | {seconds / options.epochs:.1f} "
                    f"| {reference / seconds:.2f} | {reference / (seconds + decoding):.2f} | {auc:.3f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

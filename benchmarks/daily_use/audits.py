"""Train ResNet-18 with plain torchvision code, and audit it on unseen patients.

uv run benchmarks/daily_use/audits.py OUT                       # phantoms, with and without a corner marker
uv run benchmarks/daily_use/audits.py OUT ../shared/data/nih    # Effusion at 224 px, exported, on 500 images
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
import torchvision
from PIL import Image
from torchvision.transforms import v2

from raddata import read_dataset
from raddata.phantoms import chest_phantoms


def resnet() -> torch.nn.Module:
    return torchvision.models.resnet18(num_classes=2)


def trained_resnet() -> torch.nn.Module:
    """What `radxai audit audits.py:trained_resnet` loads."""
    model = resnet()
    model.load_state_dict(torch.load(os.environ["WEIGHTS"]))
    return model


def train(paths: pd.Series, labels: pd.Series, size: int, epochs: int) -> torch.nn.Module:
    torch.manual_seed(0)
    prepare = v2.Compose(
        [
            v2.Resize((size, size)),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    examples = [
        (prepare(Image.open(path).convert("RGB")), int(label)) for path, label in zip(paths, labels, strict=True)
    ]
    model = resnet()
    model.load_state_dict(timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=2).state_dict())
    optimiser, weights = torch.optim.Adam(model.parameters(), 2e-4), 1 / torch.tensor(np.bincount(labels)).float()
    for _ in range(epochs):
        for images, targets in torch.utils.data.DataLoader(examples, 16, shuffle=True, drop_last=True):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(images), targets, weights).backward()
            optimiser.step()
    return model.eval()


def audit(*arguments: object, **environment: str) -> None:
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("radxai"), "audit", *arguments, "--normalise", "imagenet"]
    subprocess.run(list(map(str, command)), check=True, env=os.environ | environment)
    print(f"The audit took {time.perf_counter() - started:.0f} s.")


def phantoms(out: Path, marked: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, phantom in enumerate(chest_phantoms(600, size=96, other_diseases=0)):
        image, mask = phantom.image.copy(), f"mask{number}.png" if phantom.lesions else ""
        if mask:
            Image.fromarray(phantom.mask).save(out / mask)
            if marked:
                image[2:9, 2:9] = 255
        Image.fromarray(image).save(out / f"{number}.png")
        rows.append(
            {"image": f"{number}.png", "patient": phantom.patient, "label": phantom.finding, "mask": mask}
            | {"sex": phantom.sex, "age": phantom.age, "split": "train" if phantom.patient % 3 else "test"}
        )
    table = pd.DataFrame(rows)
    table.to_csv(out / "cases.csv", index=False)
    training = table.query("split == 'train'")
    torch.save(
        train(training["image"].map(out.joinpath), training["mask"] != "", 96, 4).state_dict(), out / "weights.pt"
    )
    options = ("--data", out / "cases.csv", "--size", 96, "--out", out / "audit")
    audit(f"{__file__}:trained_resnet", *options, WEIGHTS=str(out / "weights.pt"))


def nih(out: Path, source: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    dataset = read_dataset(source.resolve())
    cases, effusion = dataset.cases, dataset.findings["Effusion"] == 1
    unseen = pd.factorize(cases["patient"])[0] % 2 == 0
    model = train(cases["path"][~unseen], effusion[~unseen], 224, 1)
    batch = {0: torch.export.Dim("batch")}
    torch.export.save(
        torch.export.export(model, (torch.rand(2, 3, 224, 224),), dynamic_shapes=[batch]), out / "model.pt2"
    )
    table = cases.assign(label=effusion.map({True: "Effusion", False: "No Effusion"}))[unseen].sample(
        500, random_state=0
    )
    table[["path", "patient", "label", "sex", "age"]].to_csv(out / "cases.csv", index=False)
    audit(out / "model.pt2", "--data", out / "cases.csv", "--out", out / "audit")


if __name__ == "__main__":
    if sys.argv[2:]:
        nih(Path(sys.argv[1], "nih"), Path(sys.argv[2]))
    else:
        for name in ("clean", "marked"):
            phantoms(Path(sys.argv[1], name), marked=name == "marked")

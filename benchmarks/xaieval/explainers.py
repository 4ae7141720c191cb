"""The explainers beside Captum, pytorch-grad-cam and lime, with equal numbers of steps and samples.

    OMP_NUM_THREADS=1 uv run --package xaieval python benchmarks/xaieval/explainers.py FOLDER_OF_IMAGES

Each peer runs as it comes ("stock"), with our batch size where it has such a setting ("batched"), and with that batch
size on our prepared model ("prepared"), which shows how much of the gain a peer could share.
"""

import argparse
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pytorch_grad_cam
import timm
import torch
from captum import attr
from lime.lime_image import LimeImageExplainer
from PIL import Image
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from skimage.segmentation import slic
from timing import race
from torch import nn
from torch.nn import functional

from radcore.gradcam import last_feature_layer
from xaieval.engine.network import default_batch_size
from xaieval.engine.prepare import prepare
from xaieval.explainers import make_explainer

TARGET = 1


class GreyClassifier(nn.Module):
    """An ImageNet backbone under a seeded, untrained two-class head."""

    def __init__(self, name):
        super().__init__()
        torch.manual_seed(0)
        self.network = timm.create_model(name, pretrained=True, num_classes=2)

    def forward(self, images):
        return self.network((images.expand(-1, 3, -1, -1) - 0.45) / 0.226)


class Contests:
    """Each contest gives our settings, the images to explain, and the peers as functions of a model and batch size."""

    def __init__(self, model, images, samples):
        self.images, self.image, self.references, self.samples = images, images[:1], images[1:], samples
        self.layer = last_feature_layer(model, images)

    def gradcam(self):
        def captum(model, batch_size):
            method = attr.LayerGradCam(model, model.get_submodule(self.layer))
            batches = self.images.clone().requires_grad_().split(batch_size or len(self.images))
            coarse = torch.cat([method.attribute(batch, TARGET, relu_attributions=True).detach() for batch in batches])
            return functional.interpolate(coarse, self.images.shape[2:], mode="bilinear")

        def grad_cam(model, batch_size):
            frozen = not next(model.parameters()).requires_grad
            batches = self.images.clone().requires_grad_(frozen).split(batch_size or len(self.images))
            with pytorch_grad_cam.GradCAM(model, [model.get_submodule(self.layer)]) as cam:
                return np.concatenate([cam(batch, [ClassifierOutputTarget(TARGET)] * len(batch)) for batch in batches])

        return {}, self.images, {"Captum": captum, "pytorch-grad-cam": grad_cam}

    def integrated_gradients(self):
        def captum(model, batch_size):
            method = attr.IntegratedGradients(model)
            return method.attribute(self.image, target=TARGET, n_steps=self.samples, internal_batch_size=batch_size)

        return {"steps": self.samples}, self.image, {"Captum": captum}

    def smoothgrad(self):
        def captum(model, batch_size):
            method = attr.NoiseTunnel(attr.Saliency(model))
            return method.attribute(self.image, "smoothgrad", self.samples, batch_size, stdevs=0.1, target=TARGET)

        return {"samples": self.samples}, self.image, {"Captum": captum}

    def shap(self):
        def captum(model, batch_size):
            parts = torch.arange(self.samples).split(batch_size or self.samples)
            attribute = partial(attr.GradientShap(model).attribute, self.image, self.references, target=TARGET)
            return sum(len(part) * attribute(len(part)) for part in parts) / self.samples

        return {"samples": self.samples, "references": self.references}, self.image, {"Captum": captum}

    def lime(self):
        grey = self.image[0, 0].numpy()
        segments = slic(grey, 150, compactness=0.2, sigma=1, channel_axis=None, start_label=0)

        @torch.no_grad()
        def predict(model, batch):
            return model(torch.from_numpy(batch[:, None, :, :, 0])).softmax(dim=1).numpy()

        def lime(model, batch_size):
            settings = {"hide_color": grey.mean(), "num_samples": 20 * self.samples, "batch_size": batch_size or 10}
            with redirect_stderr(StringIO()):  # its progress bar
                found = LimeImageExplainer().explain_instance(
                    grey, partial(predict, model), segmentation_fn=lambda _: segments, **settings
                )
            return np.array([weight for _, weight in sorted(found.local_exp[TARGET])])[segments]

        return {"samples": 20 * self.samples, "segments": lambda _: segments}, self.image, {"lime": lime}


def run_peer(peer, model, batch_size, seed):
    """With other random numbers than ours, so that sampled maps agree no better than independent runs do."""
    torch.manual_seed(1000 + seed)
    np.random.seed(1000 + seed)  # noqa: NPY002
    return peer(model, batch_size)


def correlation(first, second, count):
    """The lowest over the images, leaving out those whose two maps are both flat."""
    pairs = zip(first.reshape(count, -1), second.reshape(count, -1), strict=True)
    return np.min([np.corrcoef(one, other)[0, 1] for one, other in pairs if one.any() or other.any()])


def compare(method, contests, model, rounds):
    settings, images, peers = getattr(contests, method)()
    batch_size = default_batch_size(images)
    prepared, explainer = prepare(model, images[:1], keep=contests.layer), make_explainer(method, model, **settings)
    contestants = {"ours": lambda _: explainer(images, TARGET).maps}
    for name, peer in peers.items():
        contestants[f"{name} stock"] = partial(run_peer, peer, model, None)
        if method != "lime":  # which works in batches as it comes
            contestants[f"{name} batched"] = partial(run_peer, peer, model, batch_size)
        contestants[f"{name} prepared"] = partial(run_peer, peer, prepared, batch_size)
    times, maps = race(contestants, rounds)
    seconds = {name: min(taken) for name, taken in times.items()}
    print(f"{method}: ours {seconds['ours'] / len(images):.3f} s an image; rounds {np.round(times['ours'], 2)} s")
    for name in list(contestants)[1:]:
        with_ours = np.mean([correlation(maps["ours"][0], theirs, len(images)) for theirs in maps[name]])
        own = correlation(*maps[name][:2], len(images))
        ratio = seconds[name] / seconds["ours"]
        print(f"  {name}: {ratio:.2f}x; correlation with ours {with_ours:.4f}, between its seeds {own:.4f}", flush=True)


def main():
    methods = ["gradcam", "integrated_gradients", "smoothgrad", "shap", "lime"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that holds only images")
    parser.add_argument("--images", type=int, default=16, help="Grad-CAM explains them all, the others the first")
    parser.add_argument("--model", default="resnet18.tv_in1k")
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--samples", type=int, default=50, help="steps or samples; LIME takes 20 times as many")
    parser.add_argument("--rounds", type=int, default=2, help="at least 2; the first includes our preparation")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    options = parser.parse_args()
    pictures = [Image.open(path).convert("L") for path in sorted(options.folder.iterdir())[: options.images]]
    pixels = np.stack([picture.resize((options.side, options.side)) for picture in pictures])
    model = GreyClassifier(options.model).eval()
    contests = Contests(model, torch.from_numpy(pixels)[:, None] / 255, options.samples)
    for method in options.methods:
        compare(method, contests, model, options.rounds)


if __name__ == "__main__":
    main()

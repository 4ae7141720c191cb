"""A tree of complexity 31 on ResNet-18 at 224 px, beside the bare backbone and beside CaBRNet's ProtoTree.

CaBRNet pins old libraries that its ProtoTree does not use, so install it apart and without them:

    uv pip install --no-deps --target PEER cabrnet==1.2 loguru graphviz thop py-cpuinfo onnx_graphsurgeon
    PYTHONPATH=PEER uv run --with onnx --with onnxruntime benchmarks/prototrees/speed.py
"""

import copy
import statistics
import sys
import tempfile
from pathlib import Path

import torch
from cabrnet.archs.generic.model import CaBRNet
from loguru import logger
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from prototrees import PrototypeTree, TreeObjective
from radtrain import Architecture, Examples, Schedule, Supervised, balanced_cross_entropy, build_network, cache_features
from radtrain.loop import fit
from radtrain.objectives import cropped

sys.path.append(str(Path(__file__).parents[1] / "xaieval"))
from timing import race

DEPTH, DIMENSIONS, BATCH, IMAGES, FEATURE_MAPS, ROUNDS = 5, 256, 16, 64, 1024, 3


def peer_model() -> CaBRNet:
    """ProtoTree as CaBRNet's own configurations have it."""
    add_on = {
        "init_mode": "XAVIER",
        "conv1": {"type": "Conv2d", "params": {"out_channels": DIMENSIONS, "kernel_size": 1, "bias": False}},
        "sigmoid1": {"type": "Sigmoid"},
    }
    shape = {"num_features": DIMENSIONS, "num_classes": 2, "depth": DEPTH}
    return CaBRNet.build_from_config(
        {
            "top_arch": {"module": "cabrnet.archs.prototree.model", "name": "ProtoTree"},
            "extractor": {"backbone": {"arch": "resnet18", "layer": "layer4", "weights": "None"}, "add_on": add_on},
            "classifier": {
                "module": "cabrnet.archs.prototree.decision",
                "name": "ProtoTreeClassifier",
                "params": shape,
            },
        }
    )


def peer_on_maps(peer: CaBRNet) -> CaBRNet:
    """The peer without its backbone."""
    head = copy.deepcopy(peer)
    head.extractor = head.extractor.add_on
    return head


@torch.no_grad()
def disagreement(peer: CaBRNet) -> float:
    """The largest difference between the two trees' probabilities, given the same weights and feature maps."""
    peer, maps = peer_on_maps(peer), torch.randn(32, 512, 7, 7) / 8
    ours = PrototypeTree(nn.Identity(), 512, "ab", DEPTH, dimensions=DIMENSIONS)
    ours.embedding.weight.copy_(peer.extractor.conv1.weight.flatten(1))
    peer.classifier.prototypes.normal_(0.5, 0.03)
    nodes = [peer.classifier.tree]
    for number in range(2**DEPTH - 1):
        ours.prototypes[number] = peer.classifier.prototypes[nodes[number].proto_idxs[0]].flatten()
        nodes += [nodes[number].get_submodule(f"{nodes[number].node_id}_child_{side}") for side in ("nsim", "sim")]
    for number, leaf in enumerate(nodes[2**DEPTH - 1 :]):
        leaf._relative_distribution.normal_(0, 2)
        ours.router.log_leaves[0, number] = leaf.distribution.log()
    return float((ours(maps).exp() - peer(maps)[0]).abs().max())


def step(model, objective, images, labels):
    optimiser, _ = Schedule(1).optimiser(model.train(), 100)

    def run(_):
        optimiser.zero_grad()
        loss = sum(objective(cropped({"images": images, "targets": labels}, 1)).values())
        loss.backward()
        optimiser.step()
        return loss

    run(0)
    return run


def our_epoch(model, inputs, labels):
    objective = TreeObjective(model, labels, len(labels) // BATCH)
    examples, schedule, cpu = Examples(images=inputs, targets=labels), Schedule(1, BATCH), torch.device("cpu")
    return lambda _: len(fit(model, lambda batch: objective(cropped(batch, 1)), examples, schedule, device=cpu))


def peer_epoch(model, inputs, labels):
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-4)
    loaders = {"train_set": DataLoader(TensorDataset(inputs, labels), BATCH, shuffle=True)}
    return lambda _: len(model.train_epoch(loaders, optimiser, device="cpu"))


def report(title, contestants, rounds, images):
    seconds, _ = race(contestants, rounds)
    print(title)
    for name, times in seconds.items():
        each = [1000 * time / images for time in times]
        print(f"  {name}: {statistics.median(each):.3g} ms an image ({min(each):.3g} to {max(each):.3g})", flush=True)


def main() -> None:
    logger.remove()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    images, maps = torch.rand(IMAGES, 1, 224, 224), torch.rand(FEATURE_MAPS, 512, 7, 7) / 8
    labels, map_labels = (torch.arange(len(inputs)) % 2 for inputs in (images, maps))
    network, peer = build_network(Architecture(), 1, "random"), peer_model()
    tree = PrototypeTree(copy.deepcopy(network.backbone), 512, "ab", DEPTH, dimensions=DIMENSIONS)
    print(f"The two trees' probabilities differ by at most {disagreement(peer):.1e}")

    batch, colour = (images[:BATCH], labels[:BATCH]), images.expand(-1, 3, -1, -1)
    bare = step(network, Supervised(network, balanced_cross_entropy(labels)), *batch)
    report("A step", {"bare backbone": bare, "tree": step(tree, TreeObjective(tree, labels, 4), *batch)}, 7, BATCH)

    on_maps = maps.half().contiguous(memory_format=torch.channels_last)  # as cache_features gives them
    alone = {
        "ours": our_epoch(tree.on(nn.Identity()), on_maps, map_labels),
        "CaBRNet": peer_epoch(peer_on_maps(peer), maps, map_labels),
    }
    report("An epoch of the tree alone, on feature maps", alone, ROUNDS, FEATURE_MAPS)

    whole = {"ours": our_epoch(tree, images, labels), "CaBRNet": peer_epoch(peer, colour, labels)}
    report("An epoch that trains the backbone too", whole, ROUNDS, IMAGES)

    peer.extractor.convnet.requires_grad_(False)
    with tempfile.TemporaryDirectory() as folder:
        frozen = {
            "ours, filling the cache once": lambda at: len(
                cache_features(tree.backbone, images, Path(folder, str(at)))
            ),
            "CaBRNet, each epoch": peer_epoch(peer, colour, labels),
        }
        report("On a frozen backbone", frozen, ROUNDS, IMAGES)


if __name__ == "__main__":
    main()

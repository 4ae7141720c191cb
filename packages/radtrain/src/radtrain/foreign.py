"""A classifier trained elsewhere, as a module from grey images in [0, 1] to logits."""

import importlib
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from radcore import InputError
from radtrain.logs import only_errors


class Foreign(nn.Module):
    """Repeats the grey channel and normalises, as the model's own training code did."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: nn.Module, channels: int, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        if not {len(mean), len(deviation)} <= {1, channels}:
            raise InputError(f"The model takes {channels} channel(s), and the normalisation is for {len(mean)}.")
        self.model = model
        for name, values in {"mean": mean, "deviation": deviation}.items():
            self.register_buffer(name, torch.tensor(values).float().expand(channels).reshape(-1, 1, 1).clone())

    def forward(self, images: Tensor) -> Tensor:
        return self.model((images - self.mean) / self.deviation)


class Exported(nn.Module):
    """A `torch.export` program that takes batches of any size, whatever size it was exported with."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        program = _load_program(file)
        if any(map(_in_training_mode, program.graph.nodes)):
            raise InputError(f"{file}: it was exported in training mode. Call model.eval() before torch.export.")
        inputs = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
        shape: Sequence[Any] = getattr(inputs[0].meta["val"], "shape", ()) if inputs else ()
        if len(inputs) != 1 or len(shape) != 4:
            raise InputError(f"{file}: the program must take one tensor of images, N x C x H x W.")
        self.batch, self.channels, self.height, self.width = (side if type(side) is int else None for side in shape)
        bounds = None if self.batch else program.range_constraints.get(shape[0].node.expr)
        self.largest_batch = int(min(bounds.upper, sys.maxsize)) if bounds else sys.maxsize
        self.program = program.module()

    def train(self, mode: bool = True) -> Self:
        """An exported program has one mode."""
        self.training = mode
        return self

    def forward(self, images: Tensor) -> Tensor:
        if not self.batch:
            return torch.cat([self.program(batch) for batch in images.split(min(self.largest_batch, len(images)))])
        padding = images[:1].detach().expand(-len(images) % self.batch, -1, -1, -1)
        batches = torch.cat([images, padding]).split(self.batch)
        return torch.cat([self.program(batch) for batch in batches])[: len(images)]


def import_model(reference: str) -> nn.Module:
    """Call `module:function` or `file.py:function`, which must return a model. This runs that code."""
    source, _, name = reference.rpartition(":")
    source = str(Path(source).expanduser()) if source.endswith(".py") else source
    folder = str(Path(source).parent if source.endswith(".py") else Path.cwd())
    sys.path.append(folder)
    try:
        namespace = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
        model = namespace[name]() if callable(namespace.get(name)) else None
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        raise InputError(f"{reference}: {describe_fault(error)}") from error
    finally:
        sys.path.remove(folder)
    if not callable(namespace.get(name)):
        raise InputError(f"{reference}: {source} has no function named {name}.")
    if not isinstance(model, nn.Module):
        raise InputError(f"{reference}: it returned a {type(model).__name__}, not a torch.nn.Module.")
    return model.eval()


def input_channels(model: nn.Module) -> int | None:
    """What the program was exported with, or what the first convolution takes."""
    if isinstance(model, Exported):
        return model.channels
    return next((layer.in_channels for layer in model.modules() if isinstance(layer, nn.Conv2d)), None)


def describe_fault(error: BaseException) -> str:
    """An error from someone else's code, in one line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".rstrip(": .") + "."


def _load_program(file: Path) -> torch.export.ExportedProgram:
    try:
        with only_errors("torch.export"):  # it logs a traceback for each format that it tries
            return torch.export.load(file)
    except Exception as error:  # a damaged archive raises many unrelated types
        raise InputError(
            f"{file}: damaged, or not written by torch.export.save in a version that torch {torch.__version__} reads."
        ) from error


def _in_training_mode(node: torch.fx.Node) -> bool:
    flag_positions = {
        torch.ops.aten.batch_norm.default: 5,
        torch.ops.aten.dropout.default: 2,
        torch.ops.aten.dropout_.default: 2,
    }
    return node.target in flag_positions and bool(node.args[flag_positions[node.target]])

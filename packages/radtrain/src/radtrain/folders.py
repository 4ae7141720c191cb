"""Model folders: `model.safetensors` and `model.json`. Neither is a pickle."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from radcore import InputError
from radcore.files import atomic_path, write_text

FORMAT_VERSION = 1
WEIGHTS, DESCRIPTION = "model.safetensors", "model.json"
_EXTRA = "extra/"


@dataclass(frozen=True)
class SavedModel:
    """What a folder holds. `kind` names the class that `config` rebuilds and `state` fills."""

    kind: str
    config: dict[str, Any]
    preprocessing: dict[str, Any]
    state: dict[str, Tensor]
    extras: dict[str, Tensor]
    """Tensors that go with the model but are no part of it."""


def save_model(
    folder: Path,
    model: nn.Module,
    *,
    kind: str,
    config: Mapping[str, Any],
    preprocessing: Mapping[str, Any],
    extras: Mapping[str, Tensor] | None = None,
) -> None:
    """Write a model folder. The description comes last and holds the weights' hash, so a torn folder is noticed."""
    tensors = model.state_dict() | {_EXTRA + name: tensor for name, tensor in (extras or {}).items()}
    state = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    weights = safetensors.torch.save(state)
    with atomic_path(folder / WEIGHTS) as scratch:
        scratch.write_bytes(weights)
    description = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "config": dict(config),
        "preprocessing": dict(preprocessing),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    write_text(folder / DESCRIPTION, json.dumps(description, indent=2, allow_nan=False) + "\n")


def has_model(folder: Path) -> bool:
    """Whether `save_model` finished in this folder."""
    return (folder / DESCRIPTION).is_file()


def read_model(folder: Path) -> SavedModel:
    """Read and check a model folder."""
    for name in (DESCRIPTION, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: not a model folder, since it has no {name}.")
    weights = (folder / WEIGHTS).read_bytes()
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        version = description["format_version"]
        if version == FORMAT_VERSION:
            kind, config, preprocessing = (description[key] for key in ("kind", "config", "preprocessing"))
            digest = description["weights_sha256"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION}: not a model description ({error!r}).") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{folder}: model format {version} needs a newer radtrain; this one reads {FORMAT_VERSION}.")
    if hashlib.sha256(weights).hexdigest() != digest:
        raise InputError(f"{folder / WEIGHTS}: damaged, or not the weights that {DESCRIPTION} describes.")
    state = safetensors.torch.load(weights)
    extras = {name.removeprefix(_EXTRA): state.pop(name) for name in list(state) if name.startswith(_EXTRA)}
    return SavedModel(kind, config, preprocessing, state, extras)

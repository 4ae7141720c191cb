"""Finished stages of a run, kept so that the same command after an interruption does not repeat them."""

import json
from collections.abc import Callable

import pandas as pd
import safetensors.torch
from torch import Tensor

from radcore.files import atomic_path, write_text
from radxai.run import Run


def kept_tensors(run: Run, name: str, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """The result of `compute`, which runs only if no earlier call finished."""
    file = run.folder / "private" / "stages" / f"{name}.safetensors"
    if not file.exists():
        tensors = {key: tensor.cpu().contiguous().clone() for key, tensor in compute().items()}
        with atomic_path(file) as scratch:
            scratch.write_bytes(safetensors.torch.save(tensors))
    return dict(sorted(safetensors.torch.load(file.read_bytes()).items()))


def kept_tables(run: Run, name: str, compute: Callable[[], dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """As `kept_tensors`, for tables."""
    file = run.folder / "private" / "stages" / f"{name}.json"
    if not file.exists():
        write_text(file, json.dumps({key: table.to_dict("list") for key, table in compute().items()}))
    return {key: pd.DataFrame(columns) for key, columns in json.loads(file.read_bytes()).items()}

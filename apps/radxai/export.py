"""A model folder as one ONNX file."""

import json
import warnings
from dataclasses import asdict
from pathlib import Path

import torch

from radcore import InputError
from radcore.files import atomic_path
from radtrain.logs import only_errors
from radxai.models import load_model
from radxai.readout import Readout


def export_onnx(model_folder: Path | str, output: Path | str) -> None:
    """Write a graph from `images` (N x 1 x size x size in [0, 1]) to the outputs of `Readout`."""
    trained, output = load_model(model_folder), Path(output).expanduser()
    if output.suffix.casefold() != ".onnx":
        raise InputError(f"{output}: the output's name must end in .onnx.")
    readout, size = Readout(trained.model).eval(), trained.preprocessing.size
    example = torch.zeros(2, trained.architecture.channels, size, size)
    with only_errors("torch.onnx"), warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            readout,
            (example,),
            input_names=["images"],
            output_names=list(readout(example)),
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    names = {"classes": trained.model.classes, "concepts": readout.concepts}
    described = {"format_version": 1, **names, "preprocessing": asdict(trained.preprocessing)}
    program.model.metadata_props["radxai"] = json.dumps(described)
    with atomic_path(output) as scratch:
        program.save(scratch, external_data=False)

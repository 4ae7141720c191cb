"""timm networks as a sequence of named stages, from images in [0, 1] to a feature map."""

from collections import OrderedDict
from pathlib import Path
from statistics import fmean

import timm
import torch
from torch import Tensor, nn

from radcore import InputError
from radcore.modes import evaluating

HUB, RANDOM = "hub", "random"
AUXILIARY_STAGE = "Mixed_6e"
"""Where InceptionV3's auxiliary head branches off."""

_SEQUENTIAL_FAMILIES = {"ResNet", "InceptionV3", "VGG", "DenseNet", "EfficientNet"}
_WEIGHT_OPTIONS = (
    f'Set weights to "{HUB}" (downloads from huggingface.co), to a safetensors file or the folder that holds '
    f'model.safetensors, or to "{RANDOM}".'
)


class Normalise(nn.Module):
    """The input scaling that the pretrained weights expect."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: list[float], deviation: list[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean)[:, None, None])
        self.register_buffer("deviation", torch.tensor(deviation)[:, None, None])

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


def make_backbone(name: str, weights: str = HUB, channels: int = 1) -> tuple[nn.Sequential, nn.Module | None]:
    """The stages of a timm model, and InceptionV3's auxiliary head. An unlisted family is a single stage."""
    if not timm.is_model(name):
        raise InputError(f"timm has no model named {name!r}. Try resnet18.tv_in1k or inception_v3.tv_in1k.")
    model = _create(name, weights, channels)
    scaling = [list(model.pretrained_cfg[key]) for key in ("mean", "std")]  # type: ignore[index]
    mean, deviation = scaling if channels == 3 else ([fmean(values)] for values in scaling)
    stages: OrderedDict[str, nn.Module] = OrderedDict(normalise=Normalise(mean, deviation))
    if type(model).__name__ not in _SEQUENTIAL_FAMILIES:
        model.reset_classifier(0, "")  # type: ignore[operator]
        return nn.Sequential(stages | {"features": model}), None
    for stage, module in model.named_children():
        if stage in {"global_pool", "pre_logits"}:
            break
        if stage in {"features", "blocks"}:
            stages |= {f"{stage}_{part}": layer for part, layer in module.named_children()}
        else:
            stages[stage] = module
    auxiliary = stages.pop("AuxLogits", None)
    return nn.Sequential(stages), auxiliary


def stages_through(backbone: nn.Sequential, stage: str) -> int:
    """How many stages there are up to and including the named one."""
    names = [name for name, _ in backbone.named_children()]
    if stage not in names:
        raise InputError(f"The backbone has no stage {stage!r}. Its stages are {', '.join(names[1:])}.")
    return names.index(stage) + 1


def feature_shape(backbone: nn.Module, channels: int, size: int) -> torch.Size:
    """The `D x h x w` that a backbone makes of a square image."""
    try:
        with evaluating(backbone), torch.no_grad():
            shape = backbone(torch.zeros(1, channels, size, size)).shape[1:]
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The backbone cannot take images of {size} px ({error}).") from error
    if len(shape) != 3:
        raise InputError("The backbone must be convolutional, with a feature map as its output.")
    return shape


def _with_auxiliary_head(weights: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """timm's published InceptionV3 weights lack this head, which then starts untrained."""
    return {name: value for name, value in model.state_dict().items() if name.startswith("AuxLogits.")} | weights


def _create(name: str, weights: str, channels: int) -> nn.Module:
    options: dict[str, object] = {}
    if name.startswith("inception_v3"):
        options |= {"aux_logits": True, "pretrained_filter_fn": _with_auxiliary_head}
    if name.startswith("vgg") and weights == RANDOM:
        options["mlp_ratio"] = 1 / 4096  # its dense layers are dropped, and take seconds to initialise at full width
    if weights not in {HUB, RANDOM}:
        file = Path(weights).expanduser()
        file = file / "model.safetensors" if file.is_dir() else file
        if not file.is_file() or file.suffix != ".safetensors":
            raise InputError(f"{file}: no such safetensors file. {_WEIGHT_OPTIONS}")
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    try:
        return timm.create_model(name, pretrained=weights != RANDOM, in_chans=channels, **options)
    except Exception as error:  # the hub, the network and the file format each raise their own types
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"No weights for {name} from {weights} ({cause}). {_WEIGHT_OPTIONS}") from error

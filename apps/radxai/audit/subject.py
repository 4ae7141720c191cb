"""The model under audit, whatever form it came in, as a classifier of single labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from advrobust import Victim
from advrobust.inputs import require_logits
from radcore import InputError
from radcore.decisions import class_logits, probabilities
from radcore.rows import column_key
from raddata import Appearance, Preprocessing
from radtrain import Classifier
from radtrain.foreign import Exported, Foreign, import_model, input_channels
from radxai.audit.settings import Settings
from radxai.models import Model, load_model
from radxai.readout import victim_of


@dataclass(frozen=True)
class Subject:
    model: Model
    preprocessing: Preprocessing
    description: str
    named: bool = True
    """False if the model came without class names, so that the data's are taken in their order."""
    appearance: Appearance | None = None

    @property
    def victim(self) -> Victim:
        return victim_of(self.model)

    @torch.no_grad()
    def probabilities(self, images: Tensor) -> Tensor:
        device = next(self.model.parameters(), images).device
        return torch.cat([probabilities(self.model(batch.to(device))).cpu() for batch in images.split(16)])

    def with_classes(self, classes: tuple[str, ...]) -> "Subject":
        """A model without class names, under these."""
        assert isinstance(self.model, Classifier)
        return replace(self, model=Classifier(self.model.network, classes, self.model.threshold).eval())


class _OneFinding(nn.Module):
    """One logit of a multi-label model."""

    def __init__(self, model: nn.Module, position: int) -> None:
        super().__init__()
        self.model, self.position = model, position

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)[:, self.position, None]


def load_subject(reference: str, settings: Settings) -> Subject:
    """Open a model folder, a `torch.export` file or `module:function`."""
    path = Path(reference)
    if path.is_dir():
        return _from_folder(path, settings)
    if path.suffix.casefold() == ".pt2" and path.is_file():
        return _from_module(Exported(path), path.name, settings)
    if path.exists() or ":" not in reference:
        raise InputError(f"{reference}: not a model folder, a torch.export file (.pt2) or module:function.")
    return _from_module(import_model(reference), path.name, settings)


def _from_folder(folder: Path, settings: Settings) -> Subject:
    if settings.size or settings.normalise or settings.outputs or settings.threshold:
        raise InputError(
            "A model folder has its own size, normalisation, outputs and threshold. Leave those options out."
        )
    trained = load_model(folder)
    model, size = trained.model, trained.preprocessing.size
    description = f"The model is a saved {type(model).__name__} on {trained.architecture.backbone} at {size} px."
    if getattr(model, "multilabel", False):
        model = _one_finding(model, model.classes, settings)
    return Subject(model, trained.preprocessing, description, appearance=trained.appearance)


def _from_module(module: nn.Module, name: str, settings: Settings) -> Subject:
    size = settings.size or (module.height if isinstance(module, Exported) else None)
    if not size or not settings.normalise:
        raise InputError(
            f"{name} does not say how its images were prepared in training. "
            f"Give {'--size and ' * (not size)}--normalise (none for pixels from 0 to 1, imagenet, or MEAN/STD)."
        )
    mean, deviation = settings.normalisation
    network = Foreign(module, input_channels(module) or len(mean), mean, deviation).eval()
    try:
        logits = network(torch.rand(2, 1, size, size, generator=torch.Generator().manual_seed(0), requires_grad=True))
        require_logits(logits, 2)
    except (AssertionError, RuntimeError, ValueError) as error:
        raise InputError(f"{name}, on images of {size} x {size}: {str(error).splitlines()[0]}") from error
    names, outputs, classes = settings.output_names, logits.reshape(2, -1).shape[1], class_logits(logits).shape[1]
    if len(names) not in ({outputs, classes} if outputs > 2 else {0, outputs, classes}):
        raise InputError(f"{name} has {outputs} outputs. Name them in their order with --outputs.")
    if settings.threshold and classes > 2 and not settings.finding:
        raise InputError(f"{name} has {classes} classes, so --threshold does not apply.")
    if settings.finding and outputs > 2:
        model = _one_finding(network, names, settings)
    else:
        model = Classifier(network, names if len(names) == classes else ("0", "1"), settings.threshold or 0.5).eval()
    description = f"The model is {name}, given {size} px images with the normalisation “{settings.normalise}”."
    return Subject(model, Preprocessing(size, settings.crop_borders), description, named=len(names) == classes)


def _one_finding(model: nn.Module, names: tuple[str, ...], settings: Settings) -> Classifier:
    keys = list(map(column_key, names))
    if column_key(settings.finding) not in keys:
        raise InputError(
            f"An audit takes one of the model's findings at a time. Give --finding, from {', '.join(names)}."
        )
    position = keys.index(column_key(settings.finding))
    classes = (f"No {names[position]}", names[position])
    return Classifier(_OneFinding(model, position), classes, settings.threshold or 0.5).eval()

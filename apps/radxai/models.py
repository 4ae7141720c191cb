"""Model folders to models and back: the one place that knows every kind."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import torch

from cbm import ConceptBottleneck, Xcb
from prototrees import PrototypeTree
from radcore import InputError
from raddata import Appearance, Preprocessing
from radtrain import Architecture, Classifier, Network, build_network, read_model, save_model
from radxai.studies.nexus.model import Nexus

Model = ConceptBottleneck | Classifier | Xcb | PrototypeTree
KINDS: dict[str, type[Model]] = {
    "nexus": Nexus,  # before Classifier, which it extends
    "bottleneck": ConceptBottleneck,
    "classifier": Classifier,
    "xcb": Xcb,
    "prototree": PrototypeTree,
}


@dataclass(frozen=True)
class Trained:
    """A model, with what it takes to rebuild it and to prepare its images."""

    model: Model
    architecture: Architecture
    preprocessing: Preprocessing
    appearance: Appearance
    """`Appearance.of(images, training_positions)`, by which `predict` refuses images unlike them."""

    def save(self, folder: Path) -> None:
        """Write a model folder."""
        kind = next(name for name, cls in KINDS.items() if isinstance(self.model, cls))
        outputs = 1 if isinstance(self.model, Xcb | PrototypeTree) else network_of(self.model).head.linear.out_features
        shape = {"architecture": asdict(self.architecture), "outputs": outputs}
        save_model(
            folder,
            self.model,
            kind=kind,
            config=shape | self.model.config,
            preprocessing=asdict(self.preprocessing),
            extras={name: torch.from_numpy(array) for name, array in vars(self.appearance).items()},
        )


def load_model(folder: Path | str) -> Trained:
    """Open a model folder, on the CPU and in evaluation mode. It needs no network."""
    saved = read_model(Path(folder).expanduser())
    if saved.kind not in KINDS:
        raise InputError(f"{folder}: a model of the kind {saved.kind!r}; this version knows {', '.join(KINDS)}.")
    if saved.extras.keys() != {field.name for field in fields(Appearance)}:
        raise InputError(f"{folder}: it does not describe its training images. Save it with radxai.models.Trained.")
    architecture = Architecture(**saved.config["architecture"])
    network = build_network(architecture, saved.config["outputs"], weights="random")
    headless = saved.kind in {"xcb", "prototree"}
    model = KINDS[saved.kind].from_config(network.backbone if headless else network, saved.config)
    model.load_state_dict(saved.state)
    appearance = Appearance(**{name: tensor.numpy() for name, tensor in saved.extras.items()})
    return Trained(model.eval(), architecture, Preprocessing(**saved.preprocessing), appearance)


def network_of(model: ConceptBottleneck | Classifier) -> Network:
    """The image network inside a model of ours."""
    assert isinstance(model.network, Network)
    return model.network

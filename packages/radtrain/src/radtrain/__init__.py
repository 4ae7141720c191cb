"""Backbones, one training loop and model folders for radiology models.

`fit` is in `radtrain.loop`, because Lightning takes seconds to import and prediction does without it.
"""

from radtrain.classifier import Classifier
from radtrain.examples import Examples, predict
from radtrain.features import cache_features
from radtrain.folders import has_model, read_model, save_model
from radtrain.hardware import pick_device
from radtrain.insertion import LesionFinder
from radtrain.network import Architecture, Network, build_network
from radtrain.objectives import Supervised, balanced_cross_entropy
from radtrain.schedule import Schedule

__all__ = [
    "Architecture",
    "Classifier",
    "Examples",
    "LesionFinder",
    "Network",
    "Schedule",
    "Supervised",
    "balanced_cross_entropy",
    "build_network",
    "cache_features",
    "has_model",
    "pick_device",
    "predict",
    "read_model",
    "save_model",
]

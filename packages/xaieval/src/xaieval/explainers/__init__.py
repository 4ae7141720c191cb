"""Explainers behind one interface. Each module of this package that defines one adds it under the module's name."""

import importlib
import inspect
import pkgutil
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from torch import nn

from xaieval.errors import NotApplicableError
from xaieval.explainers.base import Explainer
from xaieval.explanation import Explanation

__all__ = ["EXPLAINERS", "Explainer", "Explanation", "NotApplicableError", "make_explainer"]


def _discover() -> dict[str, type[Explainer]]:
    found = {}
    for _, name, _ in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{name}")
        for _, kind in inspect.getmembers(module, inspect.isclass):
            if kind.__module__ == module.__name__ and issubclass(kind, Explainer) and not inspect.isabstract(kind):
                found[name] = kind
    return found


EXPLAINERS: Mapping[str, type[Explainer]] = MappingProxyType(_discover())


def make_explainer(name: str, model: nn.Module, **settings: Any) -> Explainer:
    """The explainer with this name in `EXPLAINERS`. All of them accept the settings of `Explainer`."""
    if name not in EXPLAINERS:
        raise ValueError(f"There is no explainer named {name!r}. Choose from {', '.join(EXPLAINERS)}.")
    return EXPLAINERS[name](model, **settings)

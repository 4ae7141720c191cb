"""The units that success rates count."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from advrobust.victim import Victim


@dataclass(frozen=True, eq=False)
class Cases:
    """Images, or single known labels of the images of a multi-label model."""

    images: Tensor
    """Each case's position among the images."""
    labels: Tensor
    """As the losses take them. A multi-label case has every label but its own unknown."""
    classes: Tensor
    right: Tensor
    class_names: tuple[str, ...]

    @classmethod
    def of(cls, victim: Victim, labels: Tensor, decisions: Tensor) -> Self:
        """Every case, and whether the model has it right."""
        count = labels.shape[1] if victim.multilabel else int(labels.max()) + 1
        names = list(map(str, range(count) if victim.classes is None else victim.classes))
        if len(names) < count:
            raise ValueError(f"The labels need {count} class names, and the victim has {len(names)}.")
        right = decisions == labels
        if victim.multilabel:
            images, columns = (labels >= 0).nonzero(as_tuple=True)
            if not len(images):
                raise ValueError("Every label is unknown (-1), so there is nothing to attack.")
            classes, right = 2 * columns + labels[images, columns], right[images, columns]
            labels = labels[images].masked_fill(columns[:, None] != torch.arange(count), -1)
            names = [f"{name} {state}" for name in names for state in ("absent", "present")]
        else:
            images, classes = torch.arange(len(labels)), labels
        seen, classes = classes.unique(return_inverse=True)
        return cls(images, labels, classes, right, tuple(names[at] for at in seen.tolist()))

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, which: Tensor) -> Self:
        columns = self.images[which], self.labels[which], self.classes[which], self.right[which]
        return type(self)(*columns, self.class_names)

    @property
    def accuracy(self) -> float:
        """The share of cases that the model has right."""
        return float(self.right.double().mean())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of that share over the classes."""
        return float((self.classes.bincount(self.right.double()) / self.classes.bincount()).mean())

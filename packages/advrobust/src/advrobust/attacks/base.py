"""What an attack is. To add one, subclass `Attack` in a module of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor

from advrobust.goal import Goal

Search = Callable[[Tensor, float], Tensor]
"""From some rows of a goal's images and a budget to one candidate image for each."""


class Attack(ABC):
    """Proposes images. Keeping them within the budget and judging them is not its job."""

    descend: bool = False
    """How a curve visits the budgets: upwards until an image falls, or downwards until it stands.

    Downwards suits an attack for which success is quick and failure slow, since each image then fails only once.
    """

    @property
    def name(self) -> str:
        """For tables and legends."""
        return type(self).__name__

    @property
    def white_box(self) -> bool:
        """Whether it uses gradients."""
        return True

    @abstractmethod
    def begin(self, goal: Goal) -> Search:
        """A search that is called once per budget, and may keep what it learns between the calls."""

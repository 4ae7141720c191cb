"""Neural prototype trees, prototype memory and a margin head, on any backbone."""

from prototrees.margin import MarginHead
from prototrees.memory import PrototypeMemory

__all__ = [
    "MarginHead",
    "PrototypeMemory",
]

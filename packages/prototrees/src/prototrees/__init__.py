"""Neural prototype trees, prototype memory and a margin head, on any backbone.

The pictures are in `prototrees.drawing`, because Matplotlib is slow to import.
"""

from prototrees.agreement import Fidelity, fidelity
from prototrees.ensemble import Ensemble
from prototrees.explanations import Explanation, Step
from prototrees.hardening import choose_operating_point, finish
from prototrees.margin import MarginHead
from prototrees.memory import PrototypeMemory
from prototrees.objective import TreeObjective
from prototrees.projection import project
from prototrees.pruning import decide_leaves, prune
from prototrees.scanning import scan
from prototrees.starting import start
from prototrees.tree import PrototypeTree

__all__ = [
    "Ensemble",
    "Explanation",
    "Fidelity",
    "MarginHead",
    "PrototypeMemory",
    "PrototypeTree",
    "Step",
    "TreeObjective",
    "choose_operating_point",
    "decide_leaves",
    "fidelity",
    "finish",
    "project",
    "prune",
    "scan",
    "start",
]

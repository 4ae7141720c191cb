"""Concept bottleneck models that explain each decision in clinical terms."""

from cbm.bottleneck import ConceptBottleneck, Explanation
from cbm.heads import HEADS, LabelHead, MlpHead, SvmHead, TreeHead
from cbm.loss import BalancedConceptLoss

__all__ = [
    "HEADS",
    "BalancedConceptLoss",
    "ConceptBottleneck",
    "Explanation",
    "LabelHead",
    "MlpHead",
    "SvmHead",
    "TreeHead",
]

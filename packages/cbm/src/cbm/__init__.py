"""Concept bottleneck models that explain each decision in clinical terms."""

from cbm.bottleneck import ConceptBottleneck, Explanation
from cbm.heads import HEADS, LabelHead, LinearHead, MlpHead, SvmHead, TreeHead
from cbm.interventions import Flip, intervene, intervention_curves, smallest_flips
from cbm.joint import JointObjective
from cbm.loss import BalancedConceptLoss
from cbm.surrogates import attack_losses
from cbm.xcb.model import Xcb, XcbExplanation
from cbm.xcb.objective import XcbObjective
from cbm.xcb.words import WordVocabulary

__all__ = [
    "HEADS",
    "BalancedConceptLoss",
    "ConceptBottleneck",
    "Explanation",
    "Flip",
    "JointObjective",
    "LabelHead",
    "LinearHead",
    "MlpHead",
    "SvmHead",
    "TreeHead",
    "WordVocabulary",
    "Xcb",
    "XcbExplanation",
    "XcbObjective",
    "attack_losses",
    "intervene",
    "intervention_curves",
    "smallest_flips",
]

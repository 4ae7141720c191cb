"""Explanation supervision: differentiable Grad-CAM and the losses that steer it."""

from explsup.alignment import attention_alignment, attention_outside
from explsup.annotations import from_boxes, from_readers, stack_masks
from explsup.augment import Augment
from explsup.counterfactual import Counterfactual, logit_gap
from explsup.gradcam import Explained, GradCam
from explsup.gradia import Gradia, gradia_weights
from explsup.haics import Haics
from explsup.loss import ExplanationLoss
from explsup.lung_prior import lung_prior
from explsup.objective import ExplanationSupervised
from explsup.overlap import Overlap
from explsup.res import ResGaussian, ResLearnable
from explsup.restoration import Restoration

__all__ = [
    "Augment",
    "Counterfactual",
    "Explained",
    "ExplanationLoss",
    "ExplanationSupervised",
    "GradCam",
    "Gradia",
    "Haics",
    "Overlap",
    "ResGaussian",
    "ResLearnable",
    "Restoration",
    "attention_alignment",
    "attention_outside",
    "from_boxes",
    "from_readers",
    "gradia_weights",
    "logit_gap",
    "lung_prior",
    "stack_masks",
]

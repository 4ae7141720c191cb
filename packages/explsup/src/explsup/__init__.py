"""Explanation supervision: differentiable Grad-CAM and the losses that steer it."""

from explsup.alignment import attention_alignment, attention_outside
from explsup.counterfactual import Counterfactual, logit_gap
from explsup.gradcam import Explained, GradCam
from explsup.lung_prior import lung_prior

__all__ = [
    "Counterfactual",
    "Explained",
    "GradCam",
    "attention_alignment",
    "attention_outside",
    "logit_gap",
    "lung_prior",
]

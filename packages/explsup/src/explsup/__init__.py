"""Explanation supervision: differentiable Grad-CAM and the losses that steer it."""

from explsup.gradcam import Explained, GradCam

__all__ = [
    "Explained",
    "GradCam",
]

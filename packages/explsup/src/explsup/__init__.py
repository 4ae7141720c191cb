"""Explanation supervision: differentiable Grad-CAM and the losses that steer it."""

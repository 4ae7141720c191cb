"""Backbones, one training loop and model folders for radiology models."""

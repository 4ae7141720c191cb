"""Explainers for image classifiers, and the measures that judge models and explanations."""

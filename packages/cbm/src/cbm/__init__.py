"""Concept bottleneck models that explain each decision in clinical terms."""

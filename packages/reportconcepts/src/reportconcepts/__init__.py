"""Radiology report text to clinical concepts, with evidence."""

"""Radiology report text to clinical concepts, with the evidence for each."""

from reportconcepts.labeller import Labeller
from reportconcepts.markup import highlight
from reportconcepts.mentions import Mention, Span
from reportconcepts.results import Result

__all__ = ["Labeller", "Mention", "Result", "Span", "highlight"]

"""A study's results, and the pages and files made of them."""

from radcore.formatting import interval, number
from radxai.page.content import Case, Findings, Results, Section, Table
from radxai.page.publish import publish

__all__ = ["Case", "Findings", "Results", "Section", "Table", "interval", "number", "publish"]

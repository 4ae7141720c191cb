"""A study's results, and the pages and files made of them."""

from radxai.page.content import Case, Findings, Results, Section, Table, interval, number
from radxai.page.publish import publish

__all__ = ["Case", "Findings", "Results", "Section", "Table", "interval", "number", "publish"]

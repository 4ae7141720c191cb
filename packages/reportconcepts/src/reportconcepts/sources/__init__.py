"""Reports from files, folders, archives, tables and standard input, one at a time."""

from reportconcepts.sources.dispatch import read_reports
from reportconcepts.sources.report import InputFormat, ReadOptions, Report

__all__ = ["InputFormat", "ReadOptions", "Report", "read_reports"]

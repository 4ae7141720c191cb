"""Figures as pages show them."""

import math

from radcore.bootstrap import Estimate


def number(value: float) -> str:
    """A figure for a page."""
    return "undefined" if math.isnan(value) else f"{value:.3f}".replace("-", "\N{MINUS SIGN}")


def interval(estimate: Estimate) -> str:
    """A figure and its interval for a page."""
    if math.isnan(estimate.value) or math.isnan(estimate.low):
        return number(estimate.value)
    return f"{number(estimate.value)} ({number(estimate.low)} to {number(estimate.high)})"

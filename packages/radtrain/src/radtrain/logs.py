"""Quiet for libraries that log advice which our users cannot act on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def only_errors(*loggers: str) -> Iterator[None]:
    """Within the block, the loggers of these names pass on nothing but errors."""
    levels = {log: log.level for log in map(logging.getLogger, loggers)}
    try:
        for log in levels:
            log.setLevel(logging.ERROR)
        yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)

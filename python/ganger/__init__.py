"""Hands a big job to a gang of short-lived AI workers, and brings back one answer.

This package drives the `ganger` command, which is installed with it. Its keywords are the command's options.
"""

from ._api import adiff, amap, aopen, arun, ascore, diff, map, open, run, score
from ._errors import Error, IncompleteWarning
from ._run import Failure, Run

__all__ = [
    "Error",
    "Failure",
    "IncompleteWarning",
    "Run",
    "adiff",
    "amap",
    "aopen",
    "arun",
    "ascore",
    "diff",
    "map",
    "open",
    "run",
    "score",
]

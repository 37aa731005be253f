"""Merge data frames and files into a Delta Lake or Iceberg table, by running the command that came with this module."""

from mergeinsert._errors import (
    ConflictError,
    DataError,
    Error,
    Interrupted,
    LimitError,
    MergeWarning,
    StorageError,
    UnknownOutcomeError,
    UnsupportedError,
    UsageError,
)
from mergeinsert._merge import Result, merge
from mergeinsert._process import ArrowStream, executable

__all__ = [
    "ArrowStream",
    "ConflictError",
    "DataError",
    "Error",
    "Interrupted",
    "LimitError",
    "MergeWarning",
    "Result",
    "StorageError",
    "UnknownOutcomeError",
    "UnsupportedError",
    "UsageError",
    "executable",
    "merge",
]

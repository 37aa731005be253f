"""One exception for each kind of error that the command reports."""

from collections.abc import Mapping
from typing import Any


class MergeWarning(UserWarning):
    """A trouble that did not fail the merge."""


class Error(Exception):
    """A merge failed. Nothing was committed, unless this is an UnknownOutcomeError."""

    kind: str = ""
    # An error that blames a source has as many of these as are known. Text has lines, and other formats have rows.
    file: str | None = None
    line: int | None = None
    row: int | None = None
    column: str | None = None


class StorageError(Error):
    """The disk, the network or the command itself failed."""

    kind = "io"


class UsageError(Error):
    """An option, a name or an expression is wrong."""

    kind = "usage"


class DataError(Error):
    """Rows were refused, or a file is damaged."""

    kind = "data"


class ConflictError(Error):
    """Other writers won every attempt."""

    kind = "conflict"


class LimitError(Error):
    """The limit on memory or on temporary files is too low."""

    kind = "limit"


class UnsupportedError(Error):
    """The table needs a feature that mergeinsert lacks."""

    kind = "unsupported"


class UnknownOutcomeError(Error):
    """The commit may or may not have landed. With txn, it is safe to merge again."""

    kind = "unknown_outcome"


class Interrupted(Error):
    """A signal stopped the command."""

    kind = "interrupted"


def from_json(fields: Mapping[str, Any]) -> Error:
    """Returns the exception for the "error" object that --json prints."""
    by_kind = {subclass.kind: subclass for subclass in reversed(Error.__subclasses__())}
    error = by_kind.get(fields["kind"], Error)(fields["message"])
    for name in ("kind", "file", "line", "row", "column"):
        setattr(error, name, fields.get(name))
    return error

"""Turns a call into a command line, and its output into a result."""

import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from mergeinsert._errors import MergeWarning, UsageError, from_json
from mergeinsert._process import ArrowStream, run

Location = str | os.PathLike[str]
Texts = str | Sequence[str]
Option = bool | int | float | Location | Sequence[str] | Mapping[str, str] | None

# These flags take names with commas between them.
_NAME_LISTS = {"on", "dedupe_by", "exclude", "partition_by", "header"}


@dataclasses.dataclass(frozen=True)
class Result:
    """What a merge did. Every field of the command's --json is there by name too, as in result["bytes_read"]."""

    version: int
    committed: bool
    created: bool
    txn_skipped: bool
    source_rows: int
    inserted: int
    updated: int
    deleted: int
    skipped_duplicates: int
    seconds: float
    warnings: list[str]
    json: Mapping[str, Any] = dataclasses.field(repr=False)

    def __getitem__(self, name: str) -> Any:
        return self.json[name]


def merge(
    dataset: Location,
    *sources: Location | ArrowStream,
    on: Texts | None = None,
    when_matched: Texts | None = None,
    when_not_matched: Texts | None = None,
    when_not_matched_by_source: Texts | None = None,
    dedupe: Literal["fail", "first", "last"] | None = None,
    dedupe_by: Texts | None = None,
    new_columns: Literal["fail", "add", "ignore"] | None = None,
    txn: str | None = None,
    message: str | None = None,
    **options: Option,
) -> Result:
    """Merges the sources into a table, as one commit. The table is created if there is none.

    A source is a path or a URL, or anything with __arrow_c_stream__, which is streamed. Each keyword is the flag of
    `mergeinsert merge` with that name. A list repeats the flag, and a dict gives it NAME=VALUE pairs.

    A failure raises a subclass of Error. If the producer of a stream fails, nothing is committed, and its exception
    is raised. Warnings are in the result, and are issued as MergeWarning too.
    """
    options.update(
        on=on,
        when_matched=when_matched,
        when_not_matched=when_not_matched,
        when_not_matched_by_source=when_not_matched_by_source,
        dedupe=dedupe,
        dedupe_by=dedupe_by,
        new_columns=new_columns,
        txn=txn,
        message=message,
    )
    frames = [source for source in sources if not isinstance(source, str | os.PathLike)]
    for frame in frames:
        if not isinstance(frame, ArrowStream):
            raise UsageError(f"a source is a path or has __arrow_c_stream__, and a {type(frame).__name__} is neither")
    if len(frames) > 1:
        raise UsageError("only one source can be a data frame or a stream; concatenate them first")
    paths = [os.fspath(source) if isinstance(source, str | os.PathLike) else "-" for source in sources]
    flags = [f"--{name.replace('_', '-')}={text}" for name, value in options.items() for text in _spell(name, value)]
    output = run(["merge", *flags, "--json", "--quiet", "--", os.fspath(dataset), *paths], frames[0] if frames else None)
    for warning in output.get("warnings", []):
        warnings.warn(warning, MergeWarning, stacklevel=2)
    if "error" in output:
        raise from_json(output["error"])
    known = {field.name: output[field.name] for field in dataclasses.fields(Result) if field.name != "json"}
    return Result(**known, json=output)


def _spell(name: str, value: Option) -> Iterator[str]:
    """Yields the value of a flag, once for each time that the flag is given."""
    match value:
        case None:
            pass
        case bool():
            yield str(value).lower()
        case os.PathLike():
            yield os.fspath(value)
        case Mapping():
            yield from (f"{_quote(key)}={text}" for key, text in value.items())
        case str() | int() | float():
            yield str(value)
        case _ if name in _NAME_LISTS:
            if names := [_quote(column) for column in value]:
                yield ",".join(names)
        case _:
            yield from value


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

"""Runs the command, and streams a data frame to it."""

import contextlib
import functools
import importlib.metadata
import json
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

from mergeinsert._errors import StorageError, UnknownOutcomeError


@runtime_checkable
class ArrowStream(Protocol):
    """Anything that exports its rows through Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@functools.cache
def executable() -> Path:
    """Returns the path of the command that was installed with this module, whether or not it is on PATH."""
    names = ("mergeinsert", "mergeinsert.exe")
    recorded = [Path(str(file.locate())) for file in importlib.metadata.files("mergeinsert") or [] if file.name in names]
    # pip install --target moves the command here after it has recorded another place.
    beside = [Path(__file__).parent.parent / "bin" / name for name in names]
    for path in beside + recorded:
        if path.is_file():
            return path.resolve()
    raise StorageError("the mergeinsert command is missing from this installation; install the wheel again")


def run(arguments: list[str], frame: ArrowStream | None) -> dict[str, Any]:
    """Returns the JSON object that the command prints. The frame, if there is one, is its standard input."""
    # The outputs are files, so the command never waits for us to read while we wait for it to.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen([executable(), *arguments], stdin=subprocess.PIPE, stdout=stdout, stderr=stderr)
        assert process.stdin is not None
        try:
            try:
                if frame is not None:
                    _send(frame, _Pipe(process.stdin))
            finally:
                with contextlib.suppress(OSError):  # the command has ended, and says why
                    process.stdin.close()
            process.wait()
        except BaseException:
            process.terminate()
            process.wait()
            raise
        stdout.seek(0)
        stderr.seek(0)
        try:
            return dict(json.load(stdout))
        except ValueError:
            said = stderr.read(2000).decode(errors="replace").strip()
            raise UnknownOutcomeError(f"mergeinsert ended with status {process.returncode} and no result. {said}") from None


class _Pipe:
    """Passes an Arrow stream on, one byte late.

    A stream that stops between two batches can pass for a whole one. This one can only stop inside a batch, which
    the command refuses, even if this process is killed.
    """

    closed = False
    _CHUNK_BYTES = 1 << 20

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._held = b""
        self.is_broken = False

    def write(self, data: bytes) -> None:
        view = memoryview(data)
        for start in range(0, len(view), self._CHUNK_BYTES):
            chunk = self._held + view[start : start + self._CHUNK_BYTES]
            self._pass_on(chunk[:-1])
            self._held = chunk[-1:]

    def finish(self) -> None:
        self._pass_on(self._held)

    def _pass_on(self, data: bytes) -> None:
        try:
            self._pipe.write(data)
            self._pipe.flush()
        except OSError:  # the command has ended, and says why
            self.is_broken = True


def _send(frame: ArrowStream, pipe: _Pipe) -> None:
    import pyarrow  # It is slow to load, and merging files does not need it.

    # A reader of pyarrow's own is used as it is, so that the exception of its producer keeps its type.
    reader = frame if isinstance(frame, pyarrow.RecordBatchReader) else pyarrow.RecordBatchReader.from_stream(frame)
    writer = pyarrow.ipc.new_stream(pipe, reader.schema)
    for batch in reader:
        writer.write_batch(batch)
        if pipe.is_broken:
            return
    writer.close()
    pipe.finish()

"""Reading JSON that a person may have written."""

import gzip
import json
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

from pimdsl.errors import PimError

MAX_JSON_BYTES = 2**30
_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(path: Path, what: str, limit: int) -> bytearray:
    """The contents of a file, plain or gzipped. `what` names the file's role in errors."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
            data = bytearray()
            while len(data) <= limit and (chunk := stream.read(2**22)):
                data += chunk
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise PimError(f"cannot read {what} {path}: {reason}") from None
    if len(data) > limit:
        raise PimError(f"{what} {path} is larger than the limit of {limit} bytes")
    if data.startswith(b"version https://git-lfs"):
        raise PimError(f"{what} {path} is a Git LFS pointer; fetch it with `git lfs pull`")
    return data


def read_json(path: Path, what: str, limit: int = MAX_JSON_BYTES) -> Any:
    data = read_bytes(path, what, limit)
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise PimError(f"{what} {path} is nested too deeply") from None
    except ValueError as error:
        reason = "it is empty" if not data.strip() else str(error)[:120] + _syntax_hint(error)
        raise PimError(f"{what} {path} is not valid JSON: {reason}") from None


def _syntax_hint(error: ValueError) -> str:
    """The end of a message about what people often write, and JSON does not allow."""
    if not isinstance(error, json.JSONDecodeError):
        return ""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "; delete the comment there"
    if after.startswith("```"):
        return "; delete the lines of backquotes"
    if before.endswith(",") and after.startswith(("}", "]")):
        return "; delete the comma before that bracket"
    return ""


def json_checksum(document: Any) -> int:
    """The CRC-32 of what a document says, whatever its spacing, order of keys, or 8.0 for 8."""
    plain = json.loads(json_text(document), parse_int=float)
    return zlib.crc32(json.dumps(plain, sort_keys=True).encode())


def json_text(document: Any, indent: int | None = None) -> str:
    """The document may hold numpy's numbers."""
    return json.dumps(document, indent=indent, default=lambda number: number.tolist())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {key!r} twice")
    return entries

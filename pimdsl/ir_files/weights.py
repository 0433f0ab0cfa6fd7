"""Moving large constants between the IR and an .npz file, where the text names them by hash."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path, PurePath
from typing import IO

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from pimdsl.dialects.pim.constants import (
    ConstantBase,
    Elements,
    ExternalAttr,
    IntegersAttr,
    Values,
    ValuesAttr,
)
from pimdsl.errors import PimError
from pimdsl.ir.diagnostics import IRError
from pimdsl.ir.elements import is_integer
from pimdsl.target.arrays import read_npz, write_npz

MOST_INLINE_VALUES = 256

_KEY_DIGITS = 16


def _constants(root: Operation) -> Iterator[ConstantBase]:
    return (op for op in root.walk() if isinstance(op, ConstantBase))


class Weights:
    """The large constants inside an op. Equal ones are stored once."""

    def __init__(self, root: Operation):
        self._constants = [
            (op, op.value, sha256(op.value.flat.data).hexdigest())
            for op in _constants(root)
            if isinstance(op.value, Elements) and op.value.flat.size > MOST_INLINE_VALUES
        ]

    def __bool__(self) -> bool:
        return bool(self._constants)

    @property
    def fingerprint(self) -> str:
        digests = sorted({digest for _, _, digest in self._constants})
        return sha256("".join(digests).encode()).hexdigest()[:_KEY_DIGITS]

    def write(self, stream: IO[bytes]) -> None:
        arrays = {digest[:_KEY_DIGITS]: values.flat for _, values, digest in self._constants}
        write_npz(stream, dict(sorted(arrays.items())))

    def refer_to(self, file_name: str) -> None:
        """Replaces the values in the IR by references to the file."""
        for op, _, digest in self._constants:
            op.value = ExternalAttr(*map(StringAttr, (file_name, digest[:_KEY_DIGITS], digest)))

    @contextmanager
    def referring_to(self, file_name: str) -> Iterator[None]:
        self.refer_to(file_name)
        try:
            yield
        finally:
            for op, values, _ in self._constants:
                op.value = values


def load_weights(root: Operation, folder: Path, instead: Path | None = None) -> None:
    """Gives each external constant its values, from the file in `folder` that it names."""
    files: dict[Path, dict[str, Values]] = {}
    for op in _constants(root):
        if not isinstance(reference := op.properties.get("value"), ExternalAttr):
            continue
        path = instead or _path_inside(op, folder, reference.file.data)
        if path not in files:
            files[path] = _read(op, path)
        values = _values(files[path], reference.key.data, is_integer(op.result))
        if values is None or sha256(values.flat.data).hexdigest() != reference.sha256.data:
            raise IRError(
                op,
                f"the weights file {path} has changed since this IR was written; "
                "restore it, or write both again",
            )
        op.value = values


def _values(
    arrays: dict[str, Values], key: str, as_integers: bool
) -> ValuesAttr | IntegersAttr | None:
    if (array := arrays.get(key)) is None or (array.dtype.kind == "i") != as_integers:
        return None
    data = np.asarray(array, f"<i{array.itemsize}" if as_integers else "<f4").tobytes()
    values = IntegersAttr((array.itemsize, data)) if as_integers else ValuesAttr(data)
    arrays[key] = values.flat  # so that the file's own copy can be freed
    return values


def _path_inside(op: Operation, folder: Path, name: str) -> Path:
    if PurePath(name).is_absolute() or ".." in PurePath(name).parts or "\0" in name:
        raise IRError(op, f"the weights file {name!r} must lie in the IR's own folder")
    return folder / name


def _read(op: Operation, path: Path) -> dict[str, Values]:
    try:
        return dict(read_npz(path))
    except PimError as error:
        raise IRError(op, f"{error}; this weights file belongs beside the IR") from None

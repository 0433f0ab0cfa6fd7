"""The rules that saving, loading and running hold a program's matrices, constants and ports to."""

import numpy as np

from pimdsl.errors import PimError
from pimdsl.target.image import Port, ProgramImage
from pimdsl.target.integers import LEAST_BITS, MOST_BITS, bits_for

MAX_RANK = 32
PORT_DTYPES = (
    *("float32", "float16", "float64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)


def check_data(image: ProgramImage) -> None:
    """Hold the matrices, constants and ports against the chip and global memory."""
    if image.values not in ("ideal", "integer"):
        raise PimError(f"a program's values are 'ideal' or 'integer', not {image.values!r:.40}")
    if not image.cores:
        raise PimError("a program needs at least one core, even if that core is idle")
    for index, matrix in enumerate(image.matrices):
        if matrix.ndim != 2 or not matrix.size or len(matrix) > image.chip.crossbar_rows:
            raise PimError(f"matrix {index}, of shape {matrix.shape}, fits no array group")
    if image.values == "integer":
        _check_integer_arrays(image)
    if image.constants.size * image.cell_bytes > image.global_memory_bytes:
        raise PimError(f"the constants do not fit {image.global_memory_bytes} bytes")
    if len(image.peak_local_bytes) not in (0, len(image.cores)):
        raise PimError("peak_local_bytes must have an entry for each core")
    if len({port.name for port in image.inputs}) < len(image.inputs):
        raise PimError("two inputs have the same name")
    for port in image.inputs + image.outputs:
        _check_port(image, port)


def _check_integer_arrays(image: ProgramImage) -> None:
    if image.constants.dtype != np.uint8:
        raise PimError(f"with integer values the constants are uint8, not {image.constants.dtype}")
    for index, matrix in enumerate(image.matrices):
        if matrix.dtype.kind not in "iu":
            raise PimError(f"with integer values, matrix {index} cannot be {matrix.dtype}")
        if (bits := bits_for(matrix)) > image.chip.weight_bits:
            raise PimError(
                f"matrix {index} needs {bits} bits, but the chip's weights have "
                f"{image.chip.weight_bits}"
            )


def _check_port(image: ProgramImage, port: Port) -> None:
    if len(port.shape) > MAX_RANK:
        raise PimError(f"{port.name!r} has more than {MAX_RANK} axes")
    if sorted(port.order) != list(range(len(port.shape))):
        raise PimError(f"the order of {port.name!r} must list each of its axes once")
    if port.dtype not in PORT_DTYPES:
        raise PimError(f"the dtype of {port.name!r} cannot be {port.dtype!r:.40}")
    if port.range is not None and port.range[0] > port.range[1]:
        raise PimError(f"the range of {port.name!r} must have its least value first")
    if image.values == "integer":
        _check_integer_port(port)
    elif port.bits is not None or port.scaling is not None:
        raise PimError(f"{port.name!r} has bits or a scale, which need integer values")
    end = image.cells_of(port).stop * image.cell_bytes
    if port.address % image.cell_bytes or end > image.global_memory_bytes:
        raise PimError(f"{port.name!r} does not lie on elements of global memory")


def _check_integer_port(port: Port) -> None:
    if port.bits is None or port.scaling is None:
        raise PimError(f"with integer values, {port.name!r} needs bits, a scale and a zero point")
    if not LEAST_BITS <= port.bits <= MOST_BITS:
        raise PimError(f"{port.name!r} must have {LEAST_BITS} to {MOST_BITS} bits, not {port.bits}")
    if fault := port.scaling.fault(port.shape):
        raise PimError(f"{port.name!r}: {fault}")

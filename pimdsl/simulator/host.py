"""All that the host does: it checks and converts the values of ports, and orders their axes.

An array here has the samples along its first axis.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pimdsl.errors import PimError
from pimdsl.simulator.machine import Array
from pimdsl.target.fields import suggestion
from pimdsl.target.image import Port, ProgramImage


def checked_inputs(
    image: ProgramImage, inputs: Mapping[str, ArrayLike]
) -> tuple[list[Array], int | None]:
    """An array for each input port, and the number of samples if they came stacked."""
    ports, names = image.inputs, [port.name for port in image.inputs]
    listed = f"the inputs are {', '.join(map(repr, names))}" if names else "it takes no input"
    if not isinstance(inputs, Mapping):
        raise PimError(f"give the program a dict of arrays by name; {listed}")
    for name in inputs:
        if name not in names:
            hint = suggestion(str(name), names) or f"; {listed}"
            raise PimError(f"the program has no input {name!r}{hint}")
    arrays = [_as_array(port, inputs) for port in ports]
    counts = [
        None if array.shape == port.shape else len(array)
        for port, array in zip(ports, arrays, strict=True)
    ]
    for name, count in zip(names, counts, strict=True):
        if count != counts[0]:
            raise PimError(
                f"input {names[0]!r} is {_amount(counts[0])}, but {name!r} is {_amount(count)}; "
                "stack the same number of samples for every input"
            )
    for port, array in zip(ports, arrays, strict=True):
        _check_input_values(image, port, array)
    if not ports or counts[0] is None:
        return [array[None] for array in arrays], None
    return arrays, counts[0]


def to_memory(image: ProgramImage, port: Port, values: Array) -> Array:
    """The values as they are stored: a row for each element, and a column for each sample."""
    if port.scaling is not None:
        values = port.scaling.quantize(values, image.bits_of(port))
    return values.transpose([*(axis + 1 for axis in port.order), 0]).reshape(-1, len(values))


def from_memory(port: Port, stored: Array) -> Array:
    """The inverse of `to_memory`, in the port's type."""
    stored = stored.reshape([*(port.shape[axis] for axis in port.order), stored.shape[1]])
    values = stored.transpose([-1, *np.argsort(port.order)])
    if port.scaling is not None:
        values = port.scaling.dequantize(values)
    if (misfit := _first_misfit(values, port.dtype)) is not None:
        raise PimError(
            f"output {port.name!r} is {port.dtype}, which cannot hold the {values[misfit]} that "
            "the program gives"
        )
    if port.limit is not None and (place := _first(_beyond(values, port.limit))) is not None:
        raise PimError(
            f"output {port.name!r} has {values[place]:.0f}, which float32 may have rounded; "
            f"ideal values give integers up to {port.limit} exactly"
        )
    return values.astype(port.dtype)


def _as_array(port: Port, inputs: Mapping[str, ArrayLike]) -> Array:
    if port.name not in inputs:
        raise PimError(f"input {port.name!r}, of shape {port.shape}, is missing")
    try:
        array = np.asarray(inputs[port.name])
    except (ValueError, TypeError) as error:
        raise PimError(f"input {port.name!r} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise PimError(f"input {port.name!r} must hold real numbers, not {array.dtype}")
    if port.shape not in (array.shape, array.shape[1:]):
        stack = ", ".join(["N", *map(str, port.shape)])
        raise PimError(
            f"input {port.name!r} must have shape {port.shape}, not {array.shape}; "
            f"a stack of N samples has shape ({stack})"
        )
    return array


def _amount(count: int | None) -> str:
    return "one sample" if count is None else f"a stack of {count}"


def _check_input_values(image: ProgramImage, port: Port, array: Array) -> None:
    def refuse(place: tuple[int, ...] | None, problem: str) -> None:
        if place is not None:
            raise PimError(f"input {port.name!r} has {array[place]} at {list(place)}, {problem}")

    if port.range is not None:
        _check_range(port, array, *port.range)
    refuse(_first_misfit(array, port.dtype), f"which its type, {port.dtype}, cannot hold")
    if port.limit is not None:
        problem = f"and the program's integer arithmetic is exact only up to ±{port.limit}"
        refuse(_first(_beyond(array, port.limit)), problem)
    if image.values == "integer":
        refuse(_first(np.isnan(array)), "which no integer stands for")
    if np.dtype(port.dtype).kind != "f":
        # The host quantises in float64, and an ideal value is a float32.
        carrier = "float64" if image.values == "integer" else "float32"
        with np.errstate(all="ignore"):
            carried = array.astype(carrier)
            # numpy compares an int64 with a float as floats, so the way back is compared too.
            rounded = (carried != array) | (carried.astype(array.dtype) != array)
        refuse(_first(rounded), f"and carrying it as a {carrier} would round it")
        if port.scaling is not None:
            bits = image.bits_of(port)
            # An integer may be quantised coarsely on purpose, but none is clamped.
            kept = port.scaling.dequantize(port.scaling.quantize(array, bits))
            is_clamped = np.abs(kept - carried) >= np.abs(port.scaling.scale)
            refuse(_first(is_clamped), f"which the {bits} bits of its port cannot hold")


def _beyond(values: Array, limit: int) -> Array:
    return np.abs(values.astype(np.float64)) > limit


def _check_range(port: Port, array: Array, least: int, greatest: int) -> None:
    if (place := _first(~((array >= least) & (array <= greatest)))) is not None:
        is_stack = array.shape != port.shape
        sample = f" of sample {place[0]}" if is_stack else ""
        raise PimError(
            f"input {port.name!r}{sample} has {array[place]} at {list(place[is_stack:])}, outside "
            f"its range of {least} to {greatest}"
        )


def _first_misfit(values: Array, dtype: str) -> tuple[int, ...] | None:
    """Where the first value is that a type of integers cannot hold. A float type takes any."""
    if np.dtype(dtype).kind == "f":
        return None
    with np.errstate(all="ignore"):
        return _first(values.astype(dtype) != values)


def _first(mask: Array) -> tuple[int, ...] | None:
    if not mask.any():
        return None
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))

"""Outputs as the integers that memory holds. Float32 would hide the low bits of a wide one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from pimdsl.dialects.pim.module import PortInfo, entry_function, ports_of, set_ports
from pimdsl.interpreters import interpret
from pimdsl.program import Program
from pimdsl.simulator.engines import Progress
from pimdsl.target.scaling import Scaling
from pimdsl.tools.reference import Arrays


class StoredOutputs:
    """Those of one sample: the `stored` integers, and the `real` numbers that they stand for."""

    def __init__(self, stored: Arrays, scalings: Mapping[str, Scaling | None]):
        self.stored = stored
        self.real = {
            name: (scalings[name] or Scaling()).dequantize(values)
            for name, values in stored.items()
        }

    @classmethod
    def of_module(cls, module: ModuleOp, samples: Sequence[Arrays]) -> list[Self]:
        function = entry_function(unscaled := module.clone())
        inputs, outputs = ports_of(function)
        set_ports(function, inputs, [PortInfo(p.name, p.shape, p.order) for p in outputs])
        scalings = {port.name: port.scaling for port in outputs}
        return [cls(interpret(unscaled, sample), scalings) for sample in samples]

    @classmethod
    def of_program(
        cls, program: Program, samples: Sequence[Arrays], progress: Progress | None = None
    ) -> list[Self]:
        """The samples run one after another, so each meets what the last left in memory."""
        outputs = program.image.outputs
        plain = tuple(replace(port, dtype="int64", scaling=Scaling()) for port in outputs)
        unscaled = Program(replace(program.image, outputs=plain))
        scalings = {port.name: port.scaling for port in outputs}
        return [cls(unscaled.run(sample, progress=progress), scalings) for sample in samples]

    def difference_from(self, expected: "StoredOutputs") -> str | None:
        """The first, in words."""
        own, other = ({k: v.shape for k, v in each.stored.items()} for each in (self, expected))
        if own != other:
            return f"the outputs are {own}, not {other}"
        for name, right in expected.stored.items():
            if len(wrong := np.argwhere(self.stored[name] != right)):
                first = tuple(wrong[0].tolist())
                return (
                    f"{len(wrong):,} of the {right.size:,} integers of {name!r}, such as "
                    f"{self.stored[name][first]} for {right[first]} at {list(first)}"
                )
            if not np.array_equal(self.real[name], expected.real[name]):
                return f"{name!r} has the same integers, but another scale or zero point"
        return None

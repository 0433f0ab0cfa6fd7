"""The model that a program is compared with. It need not be the file that was compiled."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pimdsl.constants import Constants
from pimdsl.datasets.inputs import AnyPort
from pimdsl.datasets.labels import squeezed
from pimdsl.errors import PimError
from pimdsl.evaluation.scoring import Array, Arrays
from pimdsl.names import flag, written
from pimdsl.reference import ReferenceRunner


class Reference:
    """Ports are matched by name, inner tensors included. An only input or output needs none."""

    def __init__(
        self,
        path: Path,
        inputs: Sequence[AnyPort],
        outputs: Sequence[AnyPort],
        constants: Constants | None = None,
    ):
        self._path, self._outputs = path, outputs
        whole = ReferenceRunner(path, {}).model
        constants = constants or {}
        for name in constants.keys() - {each.name for each in whole.model.graph.input}:
            raise PimError(f"--constant: {path} has no input {name!r}")
        for name in constants.keys() & {port.name for port in inputs}:
            raise PimError(f"--constant: {name!r} is an input of the program, so it is not fixed")
        free = [name for name in whole.inputs if name not in constants]
        self._names = {
            **self._matched("input", inputs, free, whole.tensors),
            **self._matched("output", outputs, whole.outputs, whole.tensors),
        }
        starts, ends = ([self._names[port.name] for port in ports] for ports in (inputs, outputs))
        shapes = {self._names[port.name]: port.shape for port in inputs}
        self._runner = ReferenceRunner(
            path,
            shapes,
            () if set(starts) <= set(whole.inputs) else starts,
            () if set(ends) <= set(whole.outputs) else ends,
            constants,
        )
        for name in self._runner.model.inputs_with_effect:
            if name not in starts and name not in constants:
                raise PimError(
                    f"{path} reads the input {name!r}, which the program does not take; "
                    f"give its value with {flag('--constant', f'{written(name)}=VALUE')}"
                )

    def _matched(
        self, kind: str, ports: Sequence[AnyPort], own: list[str], tensors: set[str]
    ) -> dict[str, str]:
        """The model's name for each port."""
        if len(ports) == len(own) == 1 and ports[0].name not in tensors:
            return {ports[0].name: own[0]}
        for port in ports:
            if port.name not in tensors:
                raise PimError(
                    f"{self._path} has no tensor named like the program's {kind} {port.name!r}; "
                    "give the model that the program was compiled from"
                )
        return {port.name: port.name for port in ports}

    def run(self, inputs: Arrays) -> dict[str, Array]:
        """Takes and gives stacks, as `Program.run` does."""
        names = [self._names[name] for name in inputs]
        runs = [dict(zip(names, run, strict=True)) for run in zip(*inputs.values(), strict=True)]
        try:
            results = self._runner.run([{n: np.asarray(x) for n, x in r.items()} for r in runs])
        except PimError as error:
            raise PimError(f"{self._path}, on the program's inputs: {error}") from None
        outputs = {}
        for port in self._outputs:
            stack = np.stack([result[self._names[port.name]] for result in results])
            if squeezed(stack.shape[1:]) != squeezed(port.shape):
                raise PimError(
                    f"{self._path} gives {list(stack.shape[1:])} for {port.name!r}, and the "
                    f"program {list(port.shape)}; give the model that it was compiled from"
                )
            outputs[port.name] = stack
        return outputs

"""Cores that run side by side, and wait for each other's data.

An interpreter cannot be suspended, so each core gets a thread. Only one of them runs at a time,
until it has to wait: the order is always the same, and a deadlock is noticed at once.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import copy
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np
from xdsl.interpreter import Interpreter, PythonValues
from xdsl.ir import Operation, SSAValue

from pimdsl.interpreters.windows import Array
from pimdsl.ir.diagnostics import IRError

_Op = TypeVar("_Op", bound=Operation)
_CORES_NAMED = 4


class _Stopped(BaseException):
    """Unwinds a waiting core, once the run has failed."""


class _Message(NamedTuple):
    data: Array
    op: Operation
    waiting_sender: "Core | None"


class Core(threading.Thread):
    def __init__(self, number: int, program: Callable[[], object]):
        super().__init__(daemon=True)
        self.number, self.program = number, program
        self.memory: dict[type, Array] = {}
        """Its local memory, as floats and as integers: see `first_cell`."""
        self.chip: _Chip
        self.waiting: tuple[Operation, str] | None = None
        self.turn = threading.Lock()
        self.turn.acquire()

    def run(self) -> None:
        try:
            self._await_turn()
            with np.errstate(all="ignore"):
                self.program()
        except BaseException as error:
            self.chip.error = self.chip.error or error
        self.chip.pass_turn()

    def _await_turn(self) -> None:
        self.turn.acquire()
        if self.chip.error:
            raise _Stopped

    def _wait(self, op: Operation, reason: str) -> None:
        self.waiting = op, reason
        self.chip.pass_turn()
        self._await_turn()
        self.waiting = None

    def _post(self, route: Hashable, message: _Message) -> None:
        self.chip.messages[route].append(message)
        self.chip.ready.extend(self.chip.receivers.pop(route, ()))

    def _take(self, op: Operation, route: Hashable, shape: Sequence[int], source: str) -> Array:
        while not self.chip.messages[route]:
            self.chip.receivers[route].append(self)
            self._wait(op, f"for {source}")
        data, _, sender = self.chip.messages[route].popleft()
        if sender is not None:
            self.chip.ready.append(sender)
        if data.size != (size := prod(shape)):
            raise IRError(op, f"expects {size} elements, but {source} has {data.size}")
        return data.reshape(shape)

    def send(self, op: Operation, data: Array, peer: int) -> None:
        self._post((self.number, peer), _Message(data.copy(), op, self))
        self._wait(op, f"to send to core {peer}")

    def receive(self, op: Operation, shape: Sequence[int], peer: int) -> Array:
        return self._take(op, (peer, self.number), shape, f"core {peer}")

    def hand_over(self, op: Operation, data: Array, exchange: Hashable) -> None:
        self._post(exchange, _Message(data.copy(), op, None))

    def collect(self, op: Operation, shape: Sequence[int], exchange: Hashable) -> Array:
        return self._take(op, exchange, shape, f"exchange {exchange}")


def current_core(op: Operation) -> Core:
    core = threading.current_thread()
    if not isinstance(core, Core):
        raise IRError(op, "can only run on a core")
    return core


class _Chip:
    def __init__(self, cores: Sequence[Core]):
        self.cores, self.ready = cores, deque(cores)
        self.messages: defaultdict[Hashable, deque[_Message]] = defaultdict(deque)
        self.receivers: defaultdict[Hashable, list[Core]] = defaultdict(list)
        self.error: BaseException | None = None
        self._idle = threading.Semaphore(0)

    def pass_turn(self) -> None:
        (self.ready.popleft().turn if self.ready and not self.error else self._idle).release()

    def run(self) -> None:
        for core in self.cores:
            core.chip = self
            core.start()
        self.pass_turn()
        self._idle.acquire()
        self.error = self.error or self._unfinished()
        for core in self.cores:
            core.turn.release()
            core.join()
        if self.error:
            raise self.error

    def _unfinished(self) -> IRError | None:
        waiting = [(core.number, *core.waiting) for core in self.cores if core.waiting]
        if waiting:
            reasons = [f"core {number} waits {why}" for number, _, why in waiting[:_CORES_NAMED]]
            more = ", ..." * (len(waiting) > _CORES_NAMED)
            return IRError(waiting[0][1], f"deadlock: {', '.join(reasons)}{more}")
        for exchange, left in self.messages.items():
            if left:
                return IRError(left[0].op, f"nothing takes the data of exchange {exchange}")
        return None


def run_cores(cores: Sequence[Core]) -> None:
    _Chip(cores).run()


def forked(interpreter: Interpreter) -> Interpreter:
    """An interpreter that sees the same values, and keeps those that it defines to itself."""
    fork = copy(interpreter)
    fork.push_scope()
    return fork


def peers_of(op: Operation, kind: type[_Op]) -> list[_Op]:
    """All ops of a kind in the block of `op`. They run together, when the first one is reached."""
    assert op.parent is not None
    return [each for each in op.parent.ops if isinstance(each, kind)]


def look_ahead(interpreter: Interpreter, peers: Sequence[Operation]) -> Interpreter:
    """A fork that also knows the values which stand between the peers, and which they need."""
    fork, first = forked(interpreter), peers[0]
    later: dict[Operation, None] = dict.fromkeys(_following(first))

    def evaluate(values: Iterable[SSAValue], user: Operation) -> None:
        for value in values:
            if (op := value.owner) in peers:
                raise IRError(user, "needs the result of an op that runs at the same time")
            if isinstance(op, Operation) and op in later:
                del later[op]
                evaluate(_used_in(op), user)
                results: PythonValues = fork.run_op(op, fork.get_values(op.operands))
                fork.set_values(zip(op.results, results, strict=True))

    for peer in peers:
        evaluate(_used_in(peer), peer)
    return fork


def _following(op: Operation | None) -> Iterator[Operation]:
    while op is not None:
        yield op
        op = op.next_op


def _used_in(op: Operation) -> Iterator[SSAValue]:
    return (value for inner in op.walk() for value in inner.operands)

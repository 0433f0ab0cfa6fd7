"""Each measurement has a process of its own, so that none sees another's memory or caches."""

import multiprocessing
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pimdsl.errors import PimError

T = TypeVar("T")

PIMDSL = Path(sys.executable).with_name("pimdsl")
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024

_LINES_OF_FAILURE = 8


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int


def run_command(*command: str | Path) -> Finished:
    """The peak is at least this process's own, which therefore never loads a model or program."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode:
        ending = "\n".join(output.splitlines()[-_LINES_OF_FAILURE:])
        raise PimError(f"{Path(command[0]).name} exits with {child.returncode}:\n{ending}")
    return Finished(output, seconds, usage.ru_maxrss * RSS_UNIT_BYTES)


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_plain_errors, function, *arguments).result()


def on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    """For CPU seconds, to which threads would add the time that they wait for each other."""
    return in_fresh_process(_with_one_thread, function, *arguments)


def _with_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    # BLAS reads these as it loads, so they count only in a further process.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    return in_fresh_process(function, *arguments)


def _with_plain_errors(function: Callable[..., T], *arguments: Any) -> T:
    try:
        return function(*arguments)
    except PimError as error:
        raise PimError(str(error)) from None  # one that holds an op cannot be pickled


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{next(names, platform.machine())}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )

"""Measurements that load a model or a program. The suites run each in a fresh process."""

import resource
import time
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

import pimdsl
from benchmarks import graphs
from benchmarks.networks import multiply_accumulates
from benchmarks.processes import RSS_UNIT_BYTES
from pimdsl.ir.shapes import ceil_div
from pimdsl.reports.phases import layer_phases
from pimdsl.simulator.engines import engine_for
from pimdsl.simulator.timing import time_program
from pimdsl.simulator.work import PS_PER_NS
from pimdsl.target.chip_file import CHIP_FILE
from pimdsl.target.image import ProgramImage
from pimdsl.target.isa import Opcode
from pimdsl.target.rewriting import shapes_in_force
from pimdsl.tools.partial_lowering import quantized_ir
from pimdsl.tools.reference import Arrays, decibels, reference_outputs, relative_error
from pimdsl.tools.stored_outputs import StoredOutputs

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_SAMPLES = 2  # the second shows whether the first left anything behind in memory


def run_and_time(directory: Path, model_path: Path) -> dict[str, float]:
    """A saved program's figures, and its error against onnxruntime."""
    start = time.perf_counter()
    program = pimdsl.Program.load(directory)
    image, random = program.image, np.random.default_rng(0)
    samples: list[Arrays] = [
        {port.name: random.uniform(-1, 1, port.shape) for port in image.inputs}
        for _ in range(_SAMPLES)
    ]
    outputs = [program.run(samples[0])]
    run_seconds = time.perf_counter() - start
    outputs += map(program.run, samples[1:])
    _, expected = reference_outputs(model_path, samples)
    error = max(map(relative_error, outputs, expected))
    return {"error": error, "run_seconds": run_seconds, **_costs(program, model_path)}


def run_and_time_integers(directory: Path, model_path: Path, calibration: Path) -> dict[str, Any]:
    """The same for integer values, which must be those of the quantised IR."""
    program = pimdsl.Program.load(directory)
    [(name, stack)] = np.load(calibration).items()
    samples: list[Arrays] = [{name: image[None]} for image in stack[:_SAMPLES]]
    outputs = StoredOutputs.of_program(program, samples)
    plans = quantized_ir(model_path, calibration=calibration, target=directory / CHIP_FILE)
    faults = unequal_bits(outputs, plans, samples)
    if extensions := program.image.extensions:
        faults.append(f"it uses the extensions {', '.join(extensions)}")
    pairs = zip(outputs, reference_outputs(model_path, samples)[1], strict=True)
    least_db = min(decibels(own.real[key], real[key]) for own, real in pairs for key in real)
    return {"db": least_db, "faults": faults, **_costs(program, model_path)}


def unequal_bits(
    outputs: list[StoredOutputs], plans: "ModuleOp", samples: list[Arrays]
) -> list[str]:
    """A fault for each sample on which a program's outputs are not those of the quantised IR."""
    expected = StoredOutputs.of_module(plans, samples)
    differences = map(StoredOutputs.difference_from, outputs, expected)
    return [f"bits differ: {difference}" for difference in differences if difference]


def _costs(program: pimdsl.Program, model_path: Path) -> dict[str, float]:
    image, timing, model = program.image, program.time(), onnx.load(model_path)
    return {
        "latency_ns": timing.latency_ns,
        "energy_pj": timing.energy_pj,
        "instructions": image.instruction_count,
        "chip_cores": image.chip.cores,
        "peak_local_bytes": max(image.peak_local_bytes),
        "busy_share": timing.busy_share,
        "bound": timing.bound and timing.bound._asdict(),
        "useful_cell_share": multiply_accumulates(model) / activated_cells(image),
    }


def activated_cells(image: ProgramImage) -> int:
    """Each `mvmul` activates every cell of its array group."""
    crossbars = 0
    for index, core in enumerate(image.cores):
        calls = np.flatnonzero(core.code["opcode"] == Opcode.MVMUL)
        fixed = np.array(image.group_crossbars(index), np.int64)[core.code["g2"][calls]]
        _, columns = shapes_in_force(core.code, calls[fixed == 0])
        crossbars += int(fixed.sum() + np.sum(ceil_div(columns, image.chip.crossbar_columns)))
    return crossbars * image.chip.crossbar_rows * image.chip.crossbar_columns


def single_run(directory: Path, chip: Path | None = None) -> dict[str, float]:
    timing = time_program(directory, chip)
    return {"latency_ns": timing.latency_ns, "energy_pj": timing.energy_pj}


def writes(directory: Path) -> dict[str, float]:
    """Of a program that has phases."""
    program = pimdsl.Program.load(directory)
    layers = layer_phases(program.image.metadata)
    return {
        "phases": max((each.last_phase for each in layers), default=0),
        "resident_crossbars": sum(each.resident_crossbars for each in layers),
        "written_crossbars": sum(each.written_crossbars for each in layers),
        "write_pj": program.time().as_dict()["energy_by_part_pj"].get("write") or 0,
    }


def period_ns(directory: Path) -> float:
    return time_program(directory).period_ns


def by_placer(model: Path, objectives: list[str]) -> dict[str, dict[str, float]]:
    """The figures of each built-in placer, for the same plan."""
    from pimdsl.transforms.pim_merge_compute_nodes.placers import BUILT_IN

    figures: dict[str, dict[str, float]] = {placer: {} for placer in BUILT_IN}
    for objective in objectives:
        graph = pimdsl.lower(model, "graph", objective=objective)
        for placer, own in figures.items():
            timing = pimdsl.compile(graph, placer=placer).time()
            if objective == "latency":
                own |= {"latency_ns": timing.latency_ns, "energy_pj": timing.energy_pj}
            else:
                own["period_ns"] = timing.period_ns
    return figures


def round_ends_ns(directory: Path, instructions: int, fewest: int) -> list[float]:
    """When the last core ends each round, for as many as take about that many instructions."""
    timing = time_program(directory)
    rounds = engine_for(timing.listing, timing.chip).rounds()
    count = max(fewest, instructions // timing.instructions)
    return [int(ends.max()) / PS_PER_NS for ends in islice(rounds, count)]


def largest_ir(model: Path, local_memory: int) -> dict[str, int]:
    """The most ops, and the most text apart from weights, after any pass."""
    from pimdsl.ir_files.weights import Weights
    from pimdsl.ir_files.writing import ir_text

    ops: list[int] = []
    sizes: list[int] = []

    def observe(_: str, module: "ModuleOp") -> None:
        ops.append(sum(1 for _ in module.walk()))
        with Weights(module).referring_to("net.weights.npz"):
            sizes.append(len(ir_text(module).encode()))

    pimdsl.lower(model, "bufferized", observers=[observe], local_memory=local_memory)
    return {"most_ops": max(ops), "most_text_bytes": max(sizes)}


def compile_in_memory(model: Path, cores: int) -> dict[str, float]:
    """Imports come first, since their fixed cost would hide how the time grows."""
    for package in ("compiler", "frontend", "codegen"):
        import_module(f"pimdsl.{package}")
    start = time.perf_counter()
    program = pimdsl.compile(model, cores=cores)
    return {
        "compile_seconds": time.perf_counter() - start,
        "compile_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT_BYTES,
        "instructions": program.image.instruction_count,
    }


def graph_seconds(name: str, nodes: int, values: str) -> float:
    """CPU seconds to compile one of `graphs`, after a tiny one has paid for the imports."""

    def seconds(nodes: int) -> float:
        (model, samples), start = graphs.build(name, nodes), time.process_time()
        pimdsl.compile(model, values=values, calibration=samples if values == "integer" else None)
        return time.process_time() - start

    seconds(2)
    return seconds(nodes)

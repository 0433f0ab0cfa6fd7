"""What each suite measures. A case is one job, and gives one file of results."""

import json
import math
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks import (
    accuracy,
    analog,
    baselines,
    generation,
    language,
    pimsim,
    probes,
    smoothness,
    study,
    tables,
)
from benchmarks.chart import chart
from benchmarks.graphs import GRAPHS
from benchmarks.networks import NETWORKS
from benchmarks.processes import PIMDSL, in_fresh_process, on_one_thread, run_command
from benchmarks.workspace import SHARED, Result, Workspace
from pimdsl.errors import PimError
from pimdsl.target.chip_file import CHIP_FILE
from pimdsl.target.resolve import resolve_target
from pimdsl.tools.reference import TOLERANCE

_REFEREE = SHARED / "tools" / "referee.py"
_OBJECTIVES = ("latency", "throughput")
_TIMING, _MODELS = Path("timing"), Path("models")
"""In the data folder."""
_RECORDED, _PROGRAMS = _TIMING / "expected.json", _TIMING / "programs.tar.xz"
_LOCAL_MEMORIES = (2**20, 2**17, 2**16)
_ROB_SIZES = (1, 2, 8)
_NEARLY_FULL_CORES = (12, 16)
_GROWTH = 10
_FEW_CORES, _BATCHES = 4, (1, 8)
_FEW_NODES = 200
_TIMED_COMPILES = 9
_SMALL_NETWORKS = ("lenet", "resnet8", "vgg8", "squeezenet")
# pimsim-nn executes about 100,000 instructions in a second.
_LOOPED_INSTRUCTIONS, _FEWEST_ROUNDS = 200_000, 3
_TIMING_PROGRAMS = (
    *("lenet-rows", "resnet8-rows", "resnet8-layers"),
    *("resnet8-rows-64", "resnet18-rows"),
)


class Case(NamedTuple):
    key: str
    measure: Callable[[Workspace], Result]


class Picture(NamedTuple):
    name: str
    """Of its file in docs/images."""
    description: str
    svg: Callable[[Sequence[Result]], str]


class Suite(NamedTuple):
    name: str
    summary: str
    subjects: Sequence[str]
    """Networks, or for the timing model the programs' names."""
    measure: Callable[..., Result]
    """Takes the workspace, a subject and, if there are variants, one of those."""
    tables: Callable[[Sequence[Result]], list[tables.Table]]
    variants: Sequence[object] = ()
    lacks: Callable[[Workspace], str | None] = lambda _: None
    """What the suite needs and does not have."""
    own_variants: Mapping[str, Sequence[object]] = {}
    """For the subjects to which `variants` do not apply."""
    picture: Picture | None = None

    def cases(self, networks: Sequence[str] = ()) -> Iterator[Case]:
        """`networks` replaces the suite's own, where the subjects are networks."""
        subjects = networks if networks and self.subjects[0] in NETWORKS else self.subjects
        for subject in subjects:
            variants = self.own_variants.get(subject, self.variants)
            for variant in [(each,) for each in variants] or [()]:
                key = "-".join(map(str, (self.name, subject, *variant)))
                yield Case(key, partial(self._measure, (subject, *variant)))

    def _measure(self, arguments: tuple[object, ...], workspace: Workspace) -> Result:
        return {"subject": arguments[0], **self.measure(workspace, *arguments)}


def _checked(
    workspace: Workspace, network: str, variant: str, *flags: str | Path, batch: int = 1
) -> Result:
    """Compile, time, and hold the values to onnxruntime's."""
    program, cost = workspace.program(network, variant, *flags, batch=batch)
    model = workspace.model(network, batch=batch)
    figures = in_fresh_process(probes.run_and_time, program, model)
    faults = [] if figures["error"] <= TOLERANCE else [f"the error is {figures['error']:.1e}"]
    return _refereed(cost | figures | {"faults": faults}, program, model)


def _bits_checked(workspace: Workspace, network: str, program: Path, cost: Result) -> Result:
    """Time an integer program, and hold its bits to those of the quantised IR."""
    model, samples = workspace.model(network), workspace.calibration(network)
    figures = in_fresh_process(probes.run_and_time_integers, program, model, samples)
    return _refereed(cost | figures, program, model, "--data", samples)


def _refereed(result: Result, *arguments: str | Path) -> Result:
    if refereed := _REFEREE.exists():
        try:
            run_command(sys.executable, _REFEREE, *arguments)
        except PimError as verdict:
            result["faults"].append(f"the referee: {verdict}")
    return result | {"refereed": refereed}


def _for_objective(objective: str) -> tuple[str, ...]:
    return objective, "--objective", objective


def _ideal_program(workspace: Workspace, network: str, objective: str) -> tuple[Path, Result]:
    return workspace.program(network, *_for_objective(objective))


def _integer_program(workspace: Workspace, network: str, objective: str) -> tuple[Path, Result]:
    flags = "--values", "integer", "--calibration", workspace.calibration(network)
    return workspace.program(network, f"integer-{objective}", "--objective", objective, *flags)


def _network(workspace: Workspace, network: str) -> Result:
    fast, looped = (_checked(workspace, network, *_for_objective(each)) for each in _OBJECTIVES)
    program, _ = _ideal_program(workspace, network, "throughput")
    return _with_period(fast, looped, program) | {"error": max(fast["error"], looped["error"])}


def _integer_network(workspace: Workspace, network: str) -> Result:
    programs = (_integer_program(workspace, network, each) for each in _OBJECTIVES)
    fast, looped = (_bits_checked(workspace, network, *each) for each in programs)
    program, _ = _integer_program(workspace, network, "throughput")
    return _with_period(fast, looped, program)


def _with_period(fast: Result, looped: Result, looped_program: Path) -> Result:
    return fast | {
        "period_ns": in_fresh_process(probes.period_ns, looped_program),
        "faults": fast["faults"] + looped["faults"],
    }


def _on_pimsim(
    program: Callable[[Workspace, str, str], tuple[Path, Result]],
    workspace: Workspace,
    network: str,
) -> Result:
    assert workspace.chiptest
    fast, looped = (program(workspace, network, each)[0] for each in _OBJECTIVES)
    ends = in_fresh_process(probes.round_ends_ns, looped, _LOOPED_INSTRUCTIONS, _FEWEST_ROUNDS)
    rounds_at = partial(pimsim.rounds_by, workspace.chiptest, looped, looped / CHIP_FILE)
    return {
        "ours": in_fresh_process(probes.single_run, fast),
        "pimsim": pimsim.single_run(workspace.chiptest, fast, fast / CHIP_FILE),
        "round_ends_ns": ends,
        "period_margin": pimsim.period_margin(ends, rounds_at),
    }


def _placers(workspace: Workspace, network: str) -> Result:
    objectives = ["latency", *["throughput"] * (network in _SMALL_NETWORKS)]
    return in_fresh_process(probes.by_placer, workspace.model(network), objectives)


def _on_second_chip(workspace: Workspace, network: str) -> Result:
    assert workspace.second_chip
    return _checked(workspace, network, "second-chip", "--target", workspace.second_chip)


def _on_preset(workspace: Workspace, network: str, variant: str) -> Result:
    preset, values = variant.split("-")
    if values == "ideal":
        figures = _checked(workspace, network, variant, "--target", preset)
    else:
        samples = workspace.calibration(network)
        flags = "--target", preset, "--values", values, "--calibration", samples
        figures = _bits_checked(workspace, network, *workspace.program(network, variant, *flags))
    return figures | {"preset": preset, "values": values}


def _with_memory(workspace: Workspace, network: str, size: int) -> Result:
    figures = _checked(workspace, network, str(size), "--local-memory", str(size))
    ir = in_fresh_process(probes.largest_ir, workspace.model(network), size)
    return figures | ir | {"local_memory": size}


def _with_overlap(workspace: Workspace, network: str, entries: int) -> Result:
    variant = f"rob-{entries}", "--target", "mesh64", "--set", f"rob_size={entries}"
    figures = _checked(workspace, network, *variant)
    timing = run_command(PIMDSL, "time", workspace.program(network, *variant)[0])
    return figures | {"rob_size": entries, "timing_seconds": timing.seconds}


def _in_phases(workspace: Workspace, network: str, batch: int) -> Result:
    variant = f"phases-{batch}", "--cores", str(_FEW_CORES), "--rewrite-crossbars"
    figures = _checked(workspace, network, *variant, batch=batch)
    program, _ = workspace.program(network, *variant, batch=batch)
    return figures | in_fresh_process(probes.writes, program) | {"batch": batch}


def _on_cores(workspace: Workspace, network: str, cores: int) -> Result:
    return _checked(workspace, network, f"cores-{cores}", "--cores", str(cores))


def _large(workspace: Workspace, network: str) -> Result:
    return _checked(workspace, network, "auto", "--cores", "auto")


def _scaled(workspace: Workspace, subject: str, variant: str) -> Result:
    if subject not in GRAPHS:
        return _scaled_network(workspace, subject, variant)
    sizes = _FEW_NODES, _FEW_NODES * _GROWTH
    seconds = [in_fresh_process(probes.graph_seconds, subject, nodes, variant) for nodes in sizes]
    return {"values": variant, "nodes": sizes, "seconds": seconds}


def _compile_times(workspace: Workspace, network: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        command = PIMDSL, "compile", workspace.model(network), "-o", Path(folder, "program")
        return {"seconds": [run_command(*command).seconds for _ in range(_TIMED_COMPILES)]}


def _scaled_network(workspace: Workspace, network: str, grown: str) -> Result:
    side, cores = NETWORKS[network].side, resolve_target().cores
    side = round(side * math.sqrt(_GROWTH)) if grown == "pixels" else side
    cores = cores * _GROWTH if grown == "cores" else cores
    figures = in_fresh_process(probes.compile_in_memory, workspace.model(network, side), cores)
    return figures | {"grown": grown, "side": side, "chip_cores": cores}


@contextmanager
def _unpacked(workspace: Workspace, name: str) -> Iterator[tuple[Path, Path, Result]]:
    """One of PIMCOMP-NN's programs, its chip, and the figures that pimsim-nn gave it."""
    assert workspace.data
    entries = json.loads((workspace.data / _RECORDED).read_text())
    [recorded] = [entry for entry in entries if entry["program"] == name]
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(workspace.data / _PROGRAMS) as archive:
            members = (member for member in archive if Path(member.name).parts[0] == name)
            archive.extractall(folder, members, filter="data")
        yield Path(folder, name), workspace.data / recorded["chip"], recorded


def _timing_accuracy(workspace: Workspace, name: str) -> Result:
    with _unpacked(workspace, name) as (program, chip, recorded):
        return {"ours": in_fresh_process(probes.single_run, program, chip), "pimsim": recorded}


def _timing_speed(workspace: Workspace, name: str) -> Result:
    assert workspace.chiptest
    with _unpacked(workspace, name) as (program, chip, _):
        return {
            "our_seconds": run_command(PIMDSL, "time", program, "--target", chip).seconds,
            "pimsim_seconds": pimsim.single_run(workspace.chiptest, program, chip)["seconds"],
        }


def _on_cifar(workspace: Workspace, name: str) -> Result:
    assert workspace.data
    return in_fresh_process(accuracy.on_cifar, workspace.data / _MODELS, name)


def _on_imagenet(workspace: Workspace, _: str) -> Result:
    assert workspace.imagenet
    return in_fresh_process(accuracy.on_imagenet, workspace.imagenet)


def _sentence_encoder(workspace: Workspace, _: str, values: str) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder, program = Path(name), Path(name, "program")
        model, judged = in_fresh_process(language.prepare, folder), folder / language.JUDGED_FILE
        flags = ["--input-shape", f"input_ids=1x{language.TOKENS}", "--cores", "auto"]
        if values == "integer":
            flags += ["--values", values, "--calibration", folder / language.CALIBRATION_FILE]
        run_command(PIMDSL, "compile", model, "-o", program, *flags)
        figures = on_one_thread(language.on_sentences, program, model, judged)
        return _refereed(figures | {"values": values}, program, model, "--data", judged)


def _text_generator(_: Workspace, name: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        model, program = Path(folder, f"{name}.onnx"), Path(folder, "program")
        in_fresh_process(generation.export, model)
        finished = run_command(PIMDSL, "compile", model, "-o", program, "--cores", "auto")
        cost = {"compile_seconds": finished.seconds, "compile_bytes": finished.peak_bytes}
        return cost | in_fresh_process(generation.continued, program, model)


def _swept(workspace: Workspace, name: str) -> Result:
    assert workspace.data
    return study.swept(workspace.data / _MODELS, name)


def _plot(results: Sequence[Result]) -> str:
    return results[0]["plot"]


def _analog_network(workspace: Workspace, case: str) -> Result:
    assert workspace.data
    models = workspace.data / _MODELS
    with tempfile.TemporaryDirectory() as folder:
        in_fresh_process(analog.compile_network, models, Path(folder))
        return on_one_thread(analog.on_network, models, Path(folder), case)


def _beside_crosssim(workspace: Workspace, case: str) -> Result:
    return on_one_thread(analog.beside_crosssim, workspace.crosssim, case)


def _lacks_chiptest(workspace: Workspace) -> str | None:
    return None if workspace.chiptest else "--chiptest"


def _lacks_language(package: str, _: Workspace) -> str | None:
    return None if find_spec(package) else "the extra `language`"


def _lacks_data(workspace: Workspace, *paths: Path) -> str | None:
    missing = (path for path in paths if not (workspace.data and (workspace.data / path).exists()))
    return next((f"--data, a folder with {path}" for path in missing), None)


def _lacks_programs(workspace: Workspace) -> str | None:
    return _lacks_data(workspace, _RECORDED, _PROGRAMS)


def _lacks_models(workspace: Workspace) -> str | None:
    names = [*accuracy.CIFAR_FILES, *(f"{name}.onnx" for name in accuracy.CIFAR_MODELS)]
    return _lacks_data(workspace, *(_MODELS / name for name in names))


SUITES = {
    suite.name: suite
    for suite in (
        Suite(
            "networks",
            "eight networks against PIMCOMP-NN, on its chip",
            list(baselines.RRAM144),
            _network,
            tables.networks,
            picture=Picture("speedups", "The gains in latency and period, as in the table", chart),
        ),
        Suite(
            "pimsim",
            "the same programs on pimsim-nn",
            list(baselines.RRAM144),
            partial(_on_pimsim, _ideal_program),
            tables.pimsim,
            lacks=_lacks_chiptest,
        ),
        Suite(
            "integer",
            "the eight networks with integer values",
            list(baselines.RRAM144),
            _integer_network,
            tables.integer_networks,
        ),
        Suite(
            "integer-pimsim",
            "the integer programs on pimsim-nn",
            list(baselines.RRAM144),
            partial(_on_pimsim, _integer_program),
            tables.pimsim,
            lacks=_lacks_chiptest,
        ),
        Suite(
            "accuracy",
            "integer programs on CIFAR-10, beside onnxruntime's quantiser",
            list(accuracy.CIFAR_MODELS),
            _on_cifar,
            tables.accuracy,
            lacks=_lacks_models,
        ),
        Suite(
            "imagenet",
            "the same for a trained ResNet-18 on ImageNet",
            ["resnet18.a1_in1k"],
            _on_imagenet,
            tables.accuracy,
            lacks=lambda workspace: None if workspace.imagenet else "--imagenet",
        ),
        Suite(
            "language",
            "MiniLM's sentence embeddings, from token ids and a mask",
            ["all-MiniLM-L6-v2"],
            _sentence_encoder,
            tables.language,
            ("ideal", "integer"),
            lacks=partial(_lacks_language, "tokenizers"),
        ),
        Suite(
            "generation",
            "text from distilgpt2, which must be onnxruntime's",
            ["distilgpt2"],
            _text_generator,
            tables.generation,
            lacks=partial(_lacks_language, "transformers"),
        ),
        Suite(
            "analog",
            "ResNet-8 on 1,000 images, on analog crossbars",
            list(analog.NETWORK_CASES),
            _analog_network,
            tables.analog,
            lacks=_lacks_models,
        ),
        Suite(
            "crosssim",
            "1,000 vectors through an analog 128x128 matrix, beside CrossSim",
            list(analog.PRODUCT_CASES),
            _beside_crosssim,
            tables.crosssim,
            lacks=lambda workspace: None if workspace.crosssim else "--crosssim",
        ),
        Suite(
            "study",
            "ResNet-8 over ADC bits, programming errors and encodings",
            ["converters"],
            _swept,
            study.converter_tables,
            lacks=_lacks_models,
            picture=Picture(
                "study",
                "Top-1 accuracy and agreement over ADC bits, for each encoding and error",
                _plot,
            ),
        ),
        Suite(
            "study-unrounded",
            "the same errors with an ADC that does not round",
            ["unrounded"],
            _swept,
            study.unrounded_tables,
            lacks=_lacks_models,
        ),
        Suite(
            "study-front",
            "its accuracy, energy and area on a physical chip",
            ["front"],
            _swept,
            study.front_tables,
            lacks=_lacks_models,
            picture=Picture(
                "front", "Energy and area against top-1 accuracy, with the front filled", _plot
            ),
        ),
        Suite(
            "placers",
            "the placer peft against the default, min-contention",
            list(baselines.RRAM144),
            _placers,
            tables.placers,
        ),
        Suite(
            "second-chip",
            "five networks on pimsim-nn's example chip",
            list(baselines.PIMSIM_EXAMPLE),
            _on_second_chip,
            tables.second_chip,
            lacks=lambda workspace: None if workspace.second_chip else "--second-chip",
        ),
        Suite(
            "physical",
            "ResNet-18 on the presets with physical rules",
            ["resnet18"],
            _on_preset,
            tables.physical,
            ("isaac-ideal", "isaac-integer", "sram-ideal", "sram-integer"),
        ),
        Suite(
            "memory",
            "ResNet-18 with less local memory",
            ["resnet18"],
            _with_memory,
            tables.memory,
            _LOCAL_MEMORIES,
        ),
        Suite(
            "overlap",
            "mesh64 with a reorder buffer",
            ["resnet8", "resnet18"],
            _with_overlap,
            tables.overlap,
            _ROB_SIZES,
        ),
        Suite(
            "phases",
            "ResNet-18 on four cores, which rewrite their crossbars",
            ["resnet18"],
            _in_phases,
            tables.phases,
            _BATCHES,
        ),
        Suite(
            "smoothness",
            "each objective, over core counts and memory sizes",
            smoothness.NETWORKS,
            lambda workspace, name: in_fresh_process(smoothness.measure, workspace.model(name)),
            smoothness.tables,
        ),
        Suite(
            "few-cores",
            "ResNet-18 on a chip that its weights all but fill",
            ["resnet18"],
            _on_cores,
            tables.large,
            _NEARLY_FULL_CORES,
        ),
        Suite("large", "ResNet-50 and VGG-16", ["resnet50", "vgg16"], _large, tables.large),
        Suite(
            "compile-time",
            "the same compile several times over",
            ["resnet18"],
            _compile_times,
            tables.compile_times,
        ),
        Suite(
            "scaling",
            "ResNet-18 with ten times the pixels or the cores, and graphs with ten times the nodes",
            ["resnet18", *GRAPHS],
            _scaled,
            tables.scaling,
            ("nothing", "pixels", "cores"),
            own_variants=dict.fromkeys(GRAPHS, ("ideal", "integer")),
        ),
        Suite(
            "timing",
            "the timing model on PIMCOMP-NN's programs",
            _TIMING_PROGRAMS,
            _timing_accuracy,
            tables.timing_accuracy,
            lacks=_lacks_programs,
        ),
        Suite(
            "timing-speed",
            "pimdsl time and pimsim-nn side by side",
            ["resnet18-rows"],
            _timing_speed,
            tables.timing_speed,
            lacks=lambda workspace: _lacks_programs(workspace) or _lacks_chiptest(workspace),
        ),
    )
}

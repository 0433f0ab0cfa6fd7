"""Compiles a few small programs, and records pimsim-nn's figures for them.

From the checkout's root: python -m tests.stored.pimsim.record path/to/ChipTest
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from benchmarks import networks, pimsim
from benchmarks.processes import PIMDSL, run_command

FOLDER = Path(__file__).parent
ROUNDS_BY_NS = 1_000_000

# Fields that both presets leave at 0 or 1, and converters that do not divide the crossbar.
ODD_FIELDS = """
    activation_bits=16 weight_bits=4 adc_count=24 dac_count=48 dac_resolution=3 pipeline_mode=false
    dac_dynamic_power=0.01 sample_hold_dynamic_power=0.02 shift_adder_dynamic_power=0.3
    output_buffer_dynamic_power=0.4 input_buffer_latency_cycle=50 input_buffer_dynamic_power=9
    controller_static_power=5 transfer_dynamic_power=7 transfer_static_power=2
    vector_alu_dynamic_energy=30 local_memory_config.read_dynamic_energy=20
    local_memory_config.write_dynamic_energy=25 global_memory_config.read_dynamic_energy=90
"""
PROGRAMS = {
    "lenet-rram144": "lenet --target=rram144",
    "lenet-mesh64-throughput": "lenet --target=mesh64 --cores=16 --objective=throughput",
    "resnet8-mesh64": "resnet8 --target=mesh64 --cores=8",
    "lenet-odd-fields": "lenet --cores=6 " + " ".join(f"--set={x}" for x in ODD_FIELDS.split()),
}


def record(chiptest, work, name):
    network, *flags = PROGRAMS[name].split()
    model, program = work / f"{network}.onnx", work / name
    networks.write(network, model)
    run_command(PIMDSL, "compile", model, *flags, "-o", program)
    run = pimsim.single_run(chiptest, program, program / "chip.json")
    figures = {key: run[key] for key in ("latency_ns", "energy_pj")}
    if "throughput" in name:
        rounds = pimsim.rounds_by(chiptest, program, program / "chip.json", ROUNDS_BY_NS)
        figures |= {"rounds": rounds, "rounds_by_ns": ROUNDS_BY_NS}
    return figures


def what_pimsim_reads(member):
    if Path(member.name).name in ("data.npz", "layers.npy", "manifest.json"):
        return None
    return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def main(chiptest):
    with tempfile.TemporaryDirectory() as work:
        figures = {name: record(chiptest, Path(work), name) for name in PROGRAMS}
        with tarfile.open(FOLDER / "programs.tar.xz", "w:xz") as archive:
            for name in PROGRAMS:
                archive.add(Path(work, name), name, filter=what_pimsim_reads)
    (FOLDER / "figures.json").write_text(json.dumps(figures, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

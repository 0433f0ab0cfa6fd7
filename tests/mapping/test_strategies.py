"""Each convolution strategy gives the right values, and is what its name says."""

import runpy

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl.errors import PimError
from pimdsl.strategies import conv_strategies
from pimdsl.target.isa import Opcode
from tests.mapping.layers import compile_right, conv, random_conv

TINY = {"crossbar_size": (32, 16), "crossbar_count": 4, "cores": "auto", "local_memory": 1 << 16}


def calls(program):
    return sum(int((core.code["opcode"] == Opcode.MVMUL).sum()) for core in program.image.cores)


def groups(program):
    """The matrices on each core that has any."""
    image = program.image
    return [[image.matrices[m] for m in core.groups] for core in image.cores if core.groups]


def peak(program):
    return max(program.image.peak_local_bytes)


def on_one_core(model, strategy, **options):
    return compile_right(model, conv_lowering=strategy, cores=1, **options)


@pytest.mark.parametrize("chip", [{}, TINY], ids=["large", "tiny"])
@pytest.mark.parametrize("name", [*conv_strategies(), "auto", "legacy"])
def test_the_referee_passes_on_random_geometries(name, chip, shared, tmp_path):
    referee = runpy.run_path(str(shared / "tools" / "referee.py"))["check"]
    rng, passed = np.random.default_rng([len(name), len(chip)]), 0
    while passed < 2:
        model = random_conv(rng, depthwise="depthwise" in name, thin="packed" in name)
        try:
            pimdsl.compile(model, conv_lowering=name, **chip).save(tmp_path / "program")
        except PimError as error:
            assert "cannot apply" in str(error)
            continue
        onnx.save(model, tmp_path / "model.onnx")
        assert referee(tmp_path / "program", tmp_path / "model.onnx")[0] <= 1e-4
        passed += 1


@pytest.mark.parametrize("name", ["im2col", "legacy", "streamed-patch"])
def test_plain_patches_take_a_call_for_each_position_and_row_tile(name):
    assert calls(on_one_core(conv(20, 8, 6), name)) == 36 * 2


@pytest.mark.parametrize("name", ["packed-im2col", "streamed-packed"])
def test_packing_puts_positions_side_by_side_in_one_crossbar(name):
    program = on_one_core(conv(3, 16, 8), name)
    pack = min(128 // 27, 128 // 16)
    assert calls(program) == 64 // pack
    assert [[matrix.shape[1] for matrix in own] for own in groups(program)] == [[pack * 16]]


@pytest.mark.parametrize(
    ("whole", "streamed"), [("im2col", "streamed-patch"), ("packed-im2col", "streamed-packed")]
)
def test_im2col_holds_the_whole_patch_matrix_and_streaming_does_not(whole, streamed):
    model = conv(4, 4, 32)
    patch_matrix = calls(program := on_one_core(model, whole)) * groups(program)[0][0].shape[0]
    assert peak(program) > patch_matrix > 2 * peak(on_one_core(model, streamed))


def chunk_of(model, name, **options):
    module = pimdsl.lower(model, "plans", conv_lowering=name, cores=1, **options)
    (mapping,) = (op.mapping.data for op in module.walk() if op.name == "spat.conv2d_plan")
    return mapping.chunk * mapping.pack


def test_a_chunk_keeps_within_both_limits():
    model = conv(16, 4, 24)
    assert chunk_of(model, "streamed-patch") == 24
    assert chunk_of(model, "streamed-patch", conv_stream_chunk_positions=7) == 6
    assert chunk_of(model, "streamed-patch", conv_im2col_max_elements=3 * 144) == 3
    small = on_one_core(model, "streamed-patch", conv_stream_chunk_positions=1)
    assert peak(small) < peak(on_one_core(model, "streamed-patch")) - 20 * 144


def test_a_packed_chunk_is_a_multiple_of_the_pack():
    assert chunk_of(conv(3, 4, 24), "streamed-packed", conv_stream_chunk_positions=10) == 8


def test_wide_patches_use_several_crossbars_for_fewer_calls():
    model = conv(3, 64, 12)
    wide = on_one_core(model, "streamed-wide")
    assert calls(wide) == 12 < calls(on_one_core(model, "streamed-packed"))
    assert groups(wide)[0][0].shape[1] == 12 * 64


def test_input_stationary_takes_one_call_for_each_pixel_or_pair_of_thin_pixels():
    assert calls(on_one_core(conv(128, 32, 6), "input-stationary")) == 36
    assert calls(on_one_core(conv(64, 32, 6), "input-stationary")) == 18


def test_a_stride_splits_input_stationary_by_phase():
    program = on_one_core(conv(128, 128, 8, strides=[2, 2]), "input-stationary")
    widths = sorted(matrix.shape[1] // 128 for matrix in groups(program)[0])
    assert sum(widths) == 9
    assert all(matrix.any(axis=0).all() for matrix in groups(program)[0])


def test_shared_edges_multiply_no_pixel_twice():
    model = conv(128, 128, 8)
    shared = compile_right(model, conv_lowering="input-stationary-shared", cores=4)
    overlapping = compile_right(model, conv_lowering="input-stationary", cores=4)
    assert calls(shared) == 64 < calls(overlapping)


def test_depthwise_runs_on_the_cheaper_unit():
    model = conv(128, 128, 6, group=128)
    assert calls(on_one_core(model, "depthwise")) == 0
    slow_vectors = {"vector_latency_cycle": 400}
    on_crossbars = on_one_core(model, "depthwise", chip_fields=slow_vectors)
    assert 0 < calls(on_crossbars) < 6 * 6 * 9


@pytest.mark.parametrize(
    ("name", "splits_inputs", "splits_outputs"),
    [
        ("output-channel-tiled", False, True),
        ("input-k-tiled", True, False),
        ("tiled-2d", True, True),
    ],
)
def test_tiled_strategies_split_a_small_layer_over_cores(name, splits_inputs, splits_outputs):
    program = compile_right(conv(8, 8, 1, kernel=1), conv_lowering=name)
    shapes = [matrix.shape for own in groups(program) for matrix in own]
    assert len(groups(program)) >= 2 ** (splits_inputs + splits_outputs)
    assert all(rows < 8 for rows, _ in shapes) == splits_inputs
    assert all(columns < 8 for _, columns in shapes) == splits_outputs


def test_a_kernel_larger_than_a_core_is_cut_across_its_taps():
    program = compile_right(conv(1, 3, 7, kernel=7), crossbar_size=(8, 8), crossbar_count=2)
    assert max(map(len, groups(program))) <= 2


def test_auto_beats_or_matches_each_plain_strategy():
    model = conv(64, 64, 8)
    latency = {
        name: pimdsl.compile(model, conv_lowering=name, cores=1).time().latency_ns
        for name in ("auto", "streamed-patch", "input-stationary")
    }
    assert latency["auto"] == latency["input-stationary"] < latency["streamed-patch"] / 3


@pytest.mark.parametrize(
    ("name", "model", "reason"),
    [
        ("depthwise", conv(4, 4, 4), "each group has 4 input channels, not one"),
        ("packed-im2col", conv(8, 4, 4), "two 72x4 matrices do not fit side by side"),
        ("output-channel-tiled", conv(4, 1, 4), "it has a single output channel"),
        ("input-k-tiled", conv(1, 4, 4, kernel=1), "each output depends on a single input"),
        ("input-stationary-shared", conv(4, 4, 4, kernel=1), "its windows do not overlap"),
        ("input-stationary-shared", conv(4, 4, 1), "none of its mappings suits"),
    ],
)
def test_a_forced_strategy_says_why_it_cannot_apply(name, model, reason):
    with pytest.raises(PimError, match=f"layer 'only'.*{name} cannot apply: {reason}"):
        pimdsl.compile(model, conv_lowering=name)


def test_a_forced_strategy_says_how_many_crossbars_it_lacks():
    chip = {"crossbar_size": (32, 16), "crossbar_count": 2}
    with pytest.raises(PimError, match=r"needs \d+ crossbars on one core, which has 2. Raise"):
        pimdsl.compile(conv(8, 16, 8, kernel=5), conv_lowering="input-stationary", **chip)

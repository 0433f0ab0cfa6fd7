"""IR in files: weights beside the text, and output that is written whole or not at all."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from pimdsl.dialects.pim import ConstantOp
from pimdsl.errors import PimError
from pimdsl.ir_files.reading import parse_ir, read_ir
from pimdsl.ir_files.writing import ir_text, write_ir


def constants(offset=0):
    values = np.arange(1000, dtype=np.float32) + offset
    values[:3] = -np.inf, np.nan, -0.0
    return ModuleOp([ConstantOp(values), ConstantOp(values), ConstantOp([1.0, 2.0])])


def test_weights_lie_beside_the_text_and_come_back_bit_for_bit(tmp_path, contents):
    module = constants()
    write_ir(module, tmp_path / "größe.mlir")
    files = contents(tmp_path)
    assert sorted(files) == ["größe.mlir", "größe.weights.npz"]
    assert len(files["größe.mlir"]) < 600
    assert len(files["größe.weights.npz"]) < 5000, "equal constants are stored once"
    assert ir_text(read_ir(tmp_path / "größe.mlir")) == ir_text(module) == ir_text(constants())


def test_stages_can_share_their_weights(tmp_path):
    for name, offset in (("a", 0), ("b", 0), ("c", 1)):
        write_ir(constants(offset), tmp_path / f"{name}.mlir", share_weights=True)
    assert len(list(tmp_path.glob("*.npz"))) == 2
    assert ir_text(read_ir(tmp_path / "b.mlir")) == ir_text(constants())


def test_missing_changed_and_damaged_weights_are_named(tmp_path):
    weights = tmp_path / "a.weights.npz"
    write_ir(constants(), tmp_path / "a.mlir")
    np.savez(weights, **{key: values + 1 for key, values in np.load(weights).items()})
    with pytest.raises(PimError, match=r"a\.mlir:2:3: .*a\.weights\.npz has changed"):
        read_ir(tmp_path / "a.mlir")
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(PimError, match=r"a\.weights\.npz is damaged"):
        read_ir(tmp_path / "a.mlir")
    weights.unlink()
    with pytest.raises(PimError, match=r"a\.weights\.npz: No such file"):
        read_ir(tmp_path / "a.mlir")


@pytest.mark.parametrize("prefix", ["../", "sub/../../", "{folder}/"])
def test_the_weights_file_may_not_lie_outside_the_folder(tmp_path, prefix):
    write_ir(constants(), tmp_path / "a.mlir")
    text = (tmp_path / "a.mlir").read_text()
    (tmp_path / "inner").mkdir()
    moved = tmp_path / "inner" / "a.mlir"
    moved.write_text(text.replace('"a.weights', f'"{prefix.format(folder=tmp_path)}a.weights'))
    with pytest.raises(PimError, match="must lie in the IR's own folder"):
        read_ir(moved)


def test_a_failure_while_printing_keeps_both_earlier_files(tmp_path, contents):
    def fail(module):
        raise PimError("no")

    write_ir(constants(), tmp_path / "a.mlir")
    before = contents(tmp_path)
    with pytest.raises(PimError):
        write_ir(constants(1), tmp_path / "a.mlir", render=fail)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_text_as_other_systems_save_it(encoding, newline):
    text = ir_text(constants())
    saved = f"// größe\n{text}".replace("\n", newline).encode(encoding)
    assert ir_text(parse_ir(saved)) == text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "holds no IR"),
        (b"// only a comment\n", "holds no IR"),
        (b"\n\x08\xff\xfe", "x:2: IR must be text"),
        (b'"' + b"unclosed " * 20, "before closing string literal"),
        (b"`", "x:1:1: Unexpected character"),
        (b"builtin.module {" * 2000, "nested too deeply"),
        (b"%a = arith.constant dense<1.0e99> : tensor<2xf32>\n%", "x:"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_text_gives_a_short_error(source, message):
    with pytest.raises(PimError, match=message) as caught:
        parse_ir(source, "x")
    assert len(str(caught.value)) < 400


def test_opt_writes_weights_beside_its_output(tmp_path, pimdsl_opt):
    write_ir(constants(), tmp_path / "a.mlir")
    output = tmp_path / "out" / "b.mlir"
    assert pimdsl_opt(tmp_path / "a.mlir", "--print-op-generic", "-o", output).status == 0
    assert '"pim.constant"' in output.read_text() and "b.weights.npz" in output.read_text()
    assert pimdsl_opt(output).out.strip() == ir_text(constants()).strip()


@pytest.mark.parametrize("flags", [[], ["--split-input-file"]])
def test_a_failed_opt_run_leaves_its_output_untouched(tmp_path, pimdsl_opt, flags):
    source, output = tmp_path / "a.mlir", tmp_path / "b.mlir"
    source.write_text("func.func @a() { func.return }\n// -----\nfunc.func @b() { func.retur }")
    output.write_text("earlier")
    outcome = pimdsl_opt(source, "-o", output, *flags)
    assert (outcome.status, output.read_text()) == (1, "earlier")
    assert outcome.err.startswith(f"error: {source}:3:")


@pytest.mark.parametrize("passes", ["no-such-pass", "pim-set-target{core=3}", "cse{", "a b"])
def test_a_bad_pipeline_is_bad_usage(pimdsl_opt, passes):
    outcome = pimdsl_opt("-p", passes)
    assert outcome.status == 2 and ": error: " in outcome.err

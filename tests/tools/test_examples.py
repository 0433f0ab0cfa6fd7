"""The examples, and the commands and code in the manual."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
TOOLS = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def blocks(page, language):
    return re.findall(f"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())


@pytest.fixture
def folder(model, program, tmp_path, monkeypatch):
    shutil.copytree(program, tmp_path / "out")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copy(model, tmp_path / "net.onnx")
    shutil.copy(ROOT / "examples" / "linalg_cnn.mlir", tmp_path / "net.mlir")  # IREE may be missing
    np.save(tmp_path / "image.npy", np.zeros((1, 3, 6, 6)))
    for name in ("samples.npz", "test.npz"):
        np.savez(tmp_path / name, images=np.random.default_rng(0).normal(size=(4, 3, 6, 6)))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_commands(folder, pimdsl_cli, pimdsl_opt):
    """Runs a page's commands, but for those of `make` and `pip`, and of a tool that is missing."""

    def run(page):
        for line in "".join(blocks(page, "sh")).splitlines():
            tool, *words = shlex.split(line, comments=True)
            if ours := {"pimdsl": pimdsl_cli, "pimdsl-opt": pimdsl_opt}.get(tool):
                is_redirected = words[-2:-1] == [">"]
                outcome = ours(*(words[:-2] if is_redirected else words))
                assert outcome.status == 0, f"{line}\n{outcome.err}"
                if is_redirected:
                    Path(words[-1]).write_text(outcome.out)
            elif tool not in ("make", "pip") and (program := shutil.which(tool, path=TOOLS)):
                subprocess.run([program, *words], check=True, stdout=subprocess.DEVNULL)

    return run


@pytest.mark.parametrize(
    "page", ["../README.md", "commands.md", "timing.md", "embedding.md", "collectives.md"]
)
def test_the_commands_in_the_manual_run(page, run_commands):
    Path("sums.mlir").write_text(blocks("collectives.md", "mlir")[0])
    run_commands(page)


@pytest.mark.usefixtures("folder")
@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize(
    ("page", "made", "printed"),
    [
        ("../README.md", "program", "."),
        ("program-format.md", "Program", "setbw"),
        ("targets.md", "chip", ""),
    ],
)
def test_the_short_code_samples_run(page, made, printed, capsys):
    exec(*blocks(page, "python"), names := {})
    assert made in names
    assert printed in capsys.readouterr().out


@pytest.mark.usefixtures("folder")
@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("code", blocks("python.md", "python"), ids=lambda code: str(len(code)))
def test_the_code_in_the_manual_runs(code):
    exec(code, names := {})
    assert names["program"].image.instruction_count > 0


@pytest.mark.slow
def test_the_trained_resnet_gives_the_top_five_of_onnxruntime():
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"cannot download the weights: {error}")
    script = ROOT / "examples" / "timm_resnet18.py"
    output = subprocess.check_output([sys.executable, script], text=True)
    ours, theirs = re.findall(r"\[.*\]", output)
    assert ours == theirs


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

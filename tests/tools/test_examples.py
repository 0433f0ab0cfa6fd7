"""The examples, and the commands and code in the manual."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(f"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())


@pytest.fixture
def folder(model, tmp_path, monkeypatch):
    shutil.copy(model, tmp_path / "net.onnx")
    np.save(tmp_path / "image.npy", np.zeros((1, 3, 6, 6)))
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("folder")
def test_the_commands_in_the_manual_run(pimdsl_cli, pimdsl_opt):
    for line in "".join(blocks("commands.md", "sh")).splitlines():
        tool, *words = shlex.split(line)
        outcome = (pimdsl_cli if tool == "pimdsl" else pimdsl_opt)(*words)
        assert outcome.status == 0, f"{line}\n{outcome.err}"


@pytest.mark.usefixtures("folder")
@pytest.mark.filterwarnings("ignore::pimdsl.PimNote")
@pytest.mark.parametrize("code", blocks("python.md", "python"), ids=lambda code: str(len(code)))
def test_the_code_in_the_manual_runs(code):
    exec(code, names := {})
    assert names["program"].image.instruction_count > 0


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


@pytest.mark.usefixtures("folder")
def test_the_readme_runs(pimdsl_cli, capsys):
    lines = "".join(blocks("../README.md", "sh")).splitlines()
    for line in (line for line in lines if line.startswith("pimdsl ")):
        outcome = pimdsl_cli(*shlex.split(line, comments=True)[1:])
        assert outcome.status == 0, f"{line}\n{outcome.err}"
    exec(*blocks("../README.md", "python"))
    assert float(capsys.readouterr().out) > 0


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

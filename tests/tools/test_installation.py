"""Installed outside the checkout, pimdsl compiles a model."""

import os
import shutil
import subprocess
import sys

import pytest


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def source(pytestconfig, tmp_path):
    """A copy of what a build reads, since building leaves files behind."""
    root, copy = pytestconfig.rootpath, tmp_path / "source"
    shutil.copytree(root / "pimdsl", copy / "pimdsl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        if (root / name).exists():
            shutil.copy(root / name, copy)
    return copy


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_an_installed_copy_compiles(package, source, model, program, tmp_path, contents):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package(source))
    shutil.rmtree(source)
    # Without `site`, Python finds the dependencies by path, and never the editable checkout.
    dependencies = [folder for folder in sys.path if folder.endswith("-packages")]
    environment = {"PYTHONPATH": os.pathsep.join([str(site), *dependencies])}
    command = [site / "bin" / "pimdsl", "compile", model, "--cores", "4", "-o", "net"]
    run(sys.executable, "-S", *command, cwd=tmp_path, env=environment)
    assert contents(tmp_path / "net") == contents(program)
    assert (site / "pimdsl" / "py.typed").exists()

"""A writer that is killed leaves nothing behind for good, and costs the user no output."""

import os
import signal
import subprocess
import sys

import pytest

from pimdsl.errors import PimNote
from pimdsl.files import atomic_directory, write_file
from pimdsl.target.load import load_program
from pimdsl.target.save import save_program
from tests.assembler import image_of

# Replaces a directory by one with the files b and c, and signals itself after so many renames.
WRITER = """
import os, pathlib, sys
from pimdsl.files import atomic_directory

number, left = map(int, sys.argv[2:])

def step():
    global left
    if (left := left - 1) == -1:
        os.kill(os.getpid(), number)

pathlib.Path.rename = lambda source, destination: (os.rename(source, destination), step())
with atomic_directory(sys.argv[1]) as staged:
    for name in "bc":
        (staged / name).write_text("new")
    step()
"""
EARLIER, LATER = {"a": "old", "b": "old"}, {"b": "new", "c": "new"}


def interrupt(out, number, renames, from_inside=False):
    command = [sys.executable, "-c", WRITER, out, str(int(number)), str(renames)]
    assert subprocess.run(command, cwd=out if from_inside else out.parent).returncode == -number


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.fixture
def out(tmp_path):
    for name, text in EARLIER.items():
        write_file(tmp_path / "out" / name, text)
    return tmp_path / "out"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    ("from_inside", "renames", "left"),
    [
        *((False, renames, EARLIER) for renames in (0, 1)),
        (False, 2, LATER),
        *((True, renames, EARLIER) for renames in (1, 3)),
        (True, 4, LATER),
    ],
)
def test_one_output_is_left_whole(number, from_inside, renames, left, out):
    interrupt(out, number, renames, from_inside)
    if number == signal.SIGKILL:
        place = out if from_inside else out.parent
        assert list(place.glob(".pimdsl-*"))
        write_file(place / "later", "")
        (place / "later").unlink()
    assert (contents(out.parent), contents(out)) == ({"out": False}, left)


def test_a_leftover_in_a_program_does_not_stop_the_next_compile(tmp_path):
    save_program(image_of(""), tmp_path)
    interrupt(tmp_path, signal.SIGKILL, 2, from_inside=True)
    save_program(image_of("", ""), tmp_path)
    assert len(load_program(tmp_path).cores) == 2 and not list(tmp_path.glob(".*"))


def test_earlier_output_is_kept_if_its_name_has_been_taken(out):
    interrupt(out, signal.SIGKILL, 1)
    out.mkdir()
    with pytest.warns(PimNote, match="was to replace is in"):
        write_file(out.parent / "later", "")
    assert [contents(old) for old in out.parent.glob(".pimdsl-*/old")] == [EARLIER]


def test_a_live_writer_keeps_its_folder(out):
    with atomic_directory(out) as staged:
        (staged / "a").write_text("new")
        os.utime(staged.parent, (0, 0))
        write_file(out.parent / "other", "")
    assert contents(out) == {"a": "new"}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("entries", "is_old", "stays"),
    [("new", True, False), ("new", False, True), ("new old", True, True), ("mine", True, True)],
)
def test_a_folder_without_a_lock(entries, is_old, stays, tmp_path):
    folder = tmp_path / ".pimdsl-abcd_123"
    for name in entries.split():
        (folder / name).mkdir(parents=True)
    if is_old:
        os.utime(folder, (0, 0))
    write_file(tmp_path / "later", "")
    assert folder.exists() == stays

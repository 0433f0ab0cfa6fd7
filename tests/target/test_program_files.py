import contextlib
import gzip
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from pimdsl.errors import PimError
from pimdsl.files import atomic_directory, atomic_file, write_file
from pimdsl.program import Program
from pimdsl.target.arrays import read_npy
from pimdsl.target.encoding import disassemble
from pimdsl.target.load import load_chip, load_listing, load_program
from pimdsl.target.resolve import resolve_target
from pimdsl.target.save import save_program
from tests.assembler import image_of, mutations, random_image
from tests.inspecting import contents

CHIP = resolve_target("mesh64", cores=4, fields={"activation_bits": 16})
IMAGE = replace(
    random_image(0, CHIP, cores=3, steps=60), peak_local_bytes=(1, 2, 3), metadata={"a": [1]}
)


@pytest.fixture
def saved(tmp_path):
    save_program(IMAGE, tmp_path / "out", extra_files={"reports/a.txt": b"a"})
    return tmp_path / "out"


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def delete_checksums(folder, *names):
    """As a JSON tool might: it also sorts the keys, and writes 8.0 for 8."""
    manifest = json.loads((folder / "manifest.json").read_text(), parse_int=float)
    for name in names:
        del manifest["crc32"][name]
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1, sort_keys=True))


def test_loading_and_saving_again_gives_the_same_bytes(saved, tmp_path):
    image = load_program(saved)
    assert (image.chip, image.outputs, image.metadata) == (CHIP, IMAGE.outputs, {"a": [1]})
    assert np.array_equal(image.cores[1].layers, IMAGE.cores[1].layers)
    save_program(image, tmp_path / "again", extra_files={"reports/a.txt": b"a"})
    assert contents(tmp_path / "again") == contents(saved)
    members = zipfile.ZipFile(saved / "data.npz").infolist()
    assert {(member.date_time[0], member.compress_type) for member in members} == {(1980, 0)}


def test_a_program_without_instructions(tmp_path):
    save_program(image_of("", constants=[1]), tmp_path)
    timing = Program.load(tmp_path).time()
    assert (timing.latency_ns, timing.period_ns, timing.by_layer) == (0, 0, {})
    assert Program.load(tmp_path).run({}) == {}


def test_an_edited_network_file_counts(saved):
    edit(saved / "network.json", b'"1":3', b'"1":77')
    assert load_chip(saved).network.latency(0, 1) == 77


@pytest.mark.parametrize("from_inside", [False, True])
def test_an_earlier_program_is_replaced_whole(saved, monkeypatch, from_inside):
    monkeypatch.chdir(saved if from_inside else saved.parent)
    save_program(image_of("lldi r0 0 0 1"), "." if from_inside else "out")
    assert len(load_program("." if from_inside else "out").cores) == 1
    assert not {"core_1.pim", "reports/a.txt"} & contents(saved).keys()
    assert [path.name for path in saved.parent.iterdir()] == ["out"]


@pytest.mark.parametrize("name", ["notes.txt", "reports/mine.txt"])
def test_other_files_are_never_destroyed(saved, name):
    (saved / name).write_text("mine")
    before = contents(saved)
    with pytest.raises(PimError, match=name):
        save_program(IMAGE, saved)
    assert contents(saved) == before


def test_a_lone_chip_file_is_no_earlier_program(tmp_path):
    (tmp_path / "chip.json").write_text("{}")
    with pytest.raises(PimError, match="chip.json"):
        save_program(IMAGE, tmp_path)


@pytest.mark.parametrize("name", ["../x", "/x", "", "manifest.json", "core_notes"])
def test_extra_files_stay_inside_and_apart(tmp_path, name):
    with pytest.raises(PimError, match="extra file"):
        save_program(IMAGE, tmp_path / "out", extra_files={name: b""})


def test_a_failed_write_keeps_what_was_there(saved):
    before = contents(saved.parent)
    with pytest.raises(PimError, match="No space"), atomic_directory(saved) as staged:
        (staged / "half").touch()
        raise OSError(28, "No space left on device")
    with pytest.raises(KeyboardInterrupt), atomic_file(saved / "chip.json") as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert contents(saved.parent) == before


def test_writing_follows_a_link_and_keeps_the_mode(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", "é")
    assert (tmp_path / "real").read_bytes() == "é".encode()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("manifest.json", b'"format": 1', b'"format": 3', "format 3.*upgrade"),
        ("manifest.json", b'"m1"', b'"m9"', "lacks the matrices of core 0"),
        ("manifest.json", b'"order": [0]', b'"order": [1]', "order of 'y'"),
        ("manifest.json", b'"address": 2048', b'"address": 4000', "global memory"),
        ("manifest.json", b'"outputs"', b'"outputz"', "outputs is missing"),
        ("chip.json", b'"xbar_array_count": 64', b'"xbar_array_count": 9', "compiled for 64"),
        ("config.json", b"[1, 2]", b"[1, 3]", "do not match its matrices"),
        ("config.json", b'"core_cnt": 3', b'"core_cnt": 2', "gives only 2 cores"),
        ("core_0.pim", b"PIMB\1", b"PIMB\2", "version 2"),
        ("core_0.pim", b"\0\0\0\0", b"\0", "size"),
        ("core_0.pim", b"\0\4\0\0", b"\0\2\0\0", "has changed"),
        ("data.npz", b"(30, 40)", b"(99, 40)", "data.npz is damaged"),
    ],
)
def test_damaged_program(saved, name, old, new, message):
    edit(saved / name, old, new)
    if name.endswith(".json"):
        delete_checksums(saved, "manifest.json", "config.json")
    with pytest.raises(PimError, match=message):
        load_program(saved)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("manifest.json", b'"address": 2048', b'"address": 2050'),
        ("manifest.json", b'"first"', b'"last"'),
        ("config.json", b"[1, 2]", b"[1,  2]"),
        ("core_0.pim", b"\0\4\0\0", b"\0\2\0\0"),
    ],
)
def test_a_change_is_refused_until_its_checksum_is_deleted(saved, name, old, new):
    edit(saved / name, old, new)
    for load in (load_program, load_listing):
        with pytest.raises(PimError, match=f"{name} has changed.*delete the entry '{name}'"):
            load(saved)
    delete_checksums(saved, name)
    assert len(load_program(saved).cores) == 3


@pytest.mark.filterwarnings("ignore::pimdsl.errors.PimNote")
@pytest.mark.parametrize(
    "name",
    [
        "manifest.json",
        "chip.json",
        "network.json",
        "config.json",
        "core_1.pim",
        "data.npz",
        "layers.npy",
    ],
)
def test_any_damage_gives_a_clean_error(saved, name):
    for mutant in mutations((saved / name).read_bytes(), seed=0, count=20):
        (saved / name).write_bytes(mutant)
        with contextlib.suppress(PimError):
            program = Program.load(saved)
            program.run({})
            assert program.time().latency_ns > 0
    (saved / name).unlink()
    with pytest.raises(PimError, match=name):
        load_program(saved)


def test_an_array_header_cannot_claim_memory(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(1))
    edit(tmp_path / "x.npy", b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    with pytest.raises(PimError, match="its size"):
        read_npy(tmp_path / "x.npy")


def test_json_forms_hold_the_same_instructions(tmp_path):
    folder = tmp_path / "out"
    save_program(IMAGE, folder, emit_json=True)
    for path in (*folder.glob("*.pim"), folder / "manifest.json"):
        path.unlink()
    whole = {f"core{i}": json.loads((folder / f"core_{i}.json").read_text()) for i in range(3)}
    whole["config"] = json.loads((folder / "config.json").read_text())
    (tmp_path / "one.json").write_text(json.dumps(whole))
    (tmp_path / "one.gz").write_bytes(gzip.compress(json.dumps(whole).encode()))
    for name in ("out", "one.json", "one.gz"):
        for read, core in zip(load_listing(tmp_path / name).cores, IMAGE.cores, strict=True):
            assert np.array_equal(read.code, core.code) and read.crossbars == (1, 2)
    offset = {"offset_select": 0, "offset_value": 0}
    assert whole["core0"][7] == {"op": "ld", "rd": 0, "rs1": 0, "size": 1024, "offset": offset}


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ({"op": "vvad"}, "did you mean 'vvadd'"),
        ({"op": "sldi", "rd": 32}, "rd must be from 0 to 31"),
        ({"op": "sldi", "imm": "1"}, "'imm' cannot be '1'"),
        ({"op": "send", "core": 1}, "core must be from 0 to 0"),
        ({"op": "mvmul", "mbiw": 8}, "no such group"),
        ({"op": "lmv", "len": -1}, "len must be from 0"),
    ],
)
def test_bad_instruction(tmp_path, instruction, message):
    config = {"core_cnt": 1, "array_group_map": {"core0": []}}
    (tmp_path / "p.json").write_text(json.dumps({"config": config, "core0": [instruction]}))
    with pytest.raises(PimError, match=f"instruction 0.*{message}"):
        load_listing(tmp_path / "p.json")


def test_disassembly():
    text = "sldi r1 -5; mvmul r1 r2 8 1 0; sync 0 3; vmv r1 r2 r3 4"
    assert disassemble(image_of(text, matrices=[np.ones((2, 3))]), 0).splitlines() == [
        "# core 0",
        "# group 0: matrix 0, 2x3",
        "      0  setbw ibiw=8, obiw=8",
        "      1  sldi r1, imm=-5",
        "      2  mvmul r1, r2, mbiw=8, relu=1, group=0",
        "      3  sync core=0, event_register=3",
        '# layer "first"',
        "      4  vmv r1, r2, r3, len=4",
    ]

"""`pimdsl evaluate` and `Program.evaluate`, against figures worked out from `Program.run`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import pimdsl
from pimdsl import Dataset, PimError, PimNote, Program, evaluation
from tests.evaluation.classifier import DATA, IMAGES, LABELS, SCORES, classifier, top
from tests.frontend.models import one_op
from tests.reports.network import data_of
from tests.tools.test_examples import blocks

NOISY = {"analog.programming_error": 0.05, "analog.read_noise": 0.05}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(evaluation, "_BATCH_RUNS", 16)


@pytest.fixture(scope="module")
def integer(files):
    return Program.load(files / "net")


def scores_of(program, **options):
    return program.run({"x": IMAGES[:, None]}, **options)["y"][:, 0]


def decibels(scores):
    return 20 * np.log10(np.linalg.norm(SCORES) / np.linalg.norm(scores - SCORES))


def test_an_ideal_program_is_as_accurate_as_its_model(command):
    result = json.loads(command("evaluate ideal --data test.npz --json").out)
    assert 0.3 < top(1, SCORES) < top(5, SCORES) < 1
    assert (result["top1"], result["top5"]) == (top(1, SCORES), top(5, SCORES))
    timing = json.loads(command("time ideal --json").out)
    assert all(result[key] == timing[key] for key in ("latency_ns", "energy_pj"))
    assert result["agreement"] is result["analog"] is None
    assert f"top-1    {top(1, SCORES):.1%}" in command("evaluate ideal --data test.npz").out


def test_a_reference_serves_without_labels_and_may_name_its_ports_otherwise(integer, tmp_path):
    onnx.save(classifier(outputs=["logits"], x="pixels"), other := tmp_path / "other.onnx")
    result, ours = integer.evaluate(IMAGES, reference=other), scores_of(integer)
    assert result.top1 is None
    assert result.agreement == np.mean(ours.argmax(axis=1) == SCORES.argmax(axis=1))
    assert result.snr_db == pytest.approx(decibels(ours), abs=1e-3)


def test_a_reference_of_nans_agrees_with_nothing(tmp_path):
    onnx.save(one_op("Sqrt", [1, 2]), tmp_path / "root.onnx")
    program = pimdsl.compile(one_op("Relu", [1, 2]), cores=2)
    with pytest.warns(PimNote, match="the reference has NaN or infinity in 'y'"):
        result = program.evaluate(-np.ones((3, 2)), reference=tmp_path / "root.onnx")
    assert (result.agreement, result.snr_db) == (0, None)


def test_a_cut_program_is_compared_at_its_cut(files):
    program = pimdsl.compile(classifier(), inputs=["flat"], cores=2)
    result = program.evaluate(IMAGES.reshape(50, -1), reference=files / "net.onnx")
    assert result.agreement == 1 and result.snr_db > 100


def test_each_seed_is_what_run_gives_for_the_whole_stack(integer, files):
    told, options = [], {"analog": True, "chip_fields": NOISY}
    result = integer.evaluate(
        DATA,
        reference=files / "net.onnx",
        seed=3,
        seeds=2,
        progress=lambda *each: told.append(each),
        **options,
    ).as_dict()
    runs = [scores_of(integer, seed=seed, **options) for seed in (3, 4)]
    assert [(x["seed"], x["top1"]) for x in result["seeds"]] == [
        (3, top(1, runs[0])),
        (4, top(1, runs[1])),
    ]
    figures = list(map(decibels, runs))
    assert result["snr_db"] == pytest.approx(np.mean(figures), abs=1e-3)
    assert result["snr_db_std"] == pytest.approx(np.std(figures, ddof=1), abs=1e-3)
    assert result["reference_top1"] == top(1, SCORES)
    assert told == sorted(told) and told[-1] == (100, 100)


def test_processes_change_nothing(integer):
    options = {"analog": True, "chip_fields": NOISY | {"analog.age": 5}, "seeds": 2}
    results = []
    for jobs in (1, 2):
        with pytest.warns(PimNote, match="analog.age has no effect"):
            results.append(integer.evaluate(DATA, jobs=jobs, **options).as_dict())
    assert results[0] == results[1]


def test_a_narrow_adc_shows_in_its_layer_and_on_the_page(command):
    line = "evaluate net --data test.npz --analog"
    assert "only with --analog" in command("evaluate net --data test.npz --set dac_count=8").err
    [wide] = json.loads(command(f"{line} --json").out)["layers"]
    assert wide == {"layer": "<dense>", "snr_db": 150, "own_snr_db": 150, "clipped": 0}
    text = command(f"{line} --set adc_resolution=3 --json").out
    [narrow] = json.loads(text)["layers"]
    assert narrow["clipped"] > 0.01 and narrow["snr_db"] < 20
    [row] = [x for x in command(f"{line} --set adc_resolution=3").out.split("\n") if "<dense>" in x]
    assert row.split()[:2] == ["*", f"{narrow['snr_db']:.1f}"]

    Path("e.json").write_text(text)
    assert command("report net --evaluation e.json -o net.html").status == 0
    shown = data_of(Path("net.html"))["evaluation"]
    assert ["top-1", f"{json.loads(text)['top1']:.1%}"] in shown["figures"]
    assert shown["rows"][0][0] == "<dense>" and "<dense>" not in Path("net.html").read_text()
    assert "another program" in command("report ideal --evaluation e.json -o net.html").err
    Path("e.json").write_text('{"samples": "many"}')
    assert "is not what" in command("report net --evaluation e.json -o net.html").err


def test_calibrated_adcs_say_whose_samples_they_use(command):
    line = "evaluate net --data test.npz --analog --set analog.adc_range=calibrated --json"
    own, given = command(line), command(f"{line} --calibration test.npz")
    assert "also judged" in own.err and not given.err and own.out == given.out


@pytest.mark.filterwarnings("ignore:.*batch of 5")
def test_a_batch_axis():
    program = pimdsl.compile(classifier(batch=5), cores=2)
    whole = Dataset(IMAGES.reshape(10, 5, 3, 2, 2), labels=LABELS.reshape(10, 5))
    assert program.evaluate(DATA).top1 == program.evaluate(whole).top1 == top(1, SCORES)
    short = program.evaluate(Dataset(IMAGES[:7], labels=SCORES[:7].argmax(axis=1)))
    assert (short.samples, short.top1) == (7, 1)


def test_of_several_outputs_one_is_chosen():
    program = pimdsl.compile(classifier(outputs=["flat", "y"]), cores=2)
    with pytest.warns(PimNote, match="'flat' is read as the scores"):
        program.evaluate(DATA)
    assert program.evaluate(DATA, scores="y").top1 == top(1, SCORES)
    assert program.evaluate(Dataset(IMAGES, labels=np.eye(8)[LABELS])).scores == "y"


def test_pixels_have_their_classes_on_the_channel_axis_and_ties_go_to_the_first():
    program = pimdsl.compile(one_op("Relu", [1, 3, 2, 2]), cores=2)
    labels = np.maximum(IMAGES, 0).argmax(axis=1)
    assert program.evaluate(Dataset(IMAGES, labels=labels)).top1 == 1
    assert program.evaluate(Dataset(IMAGES, labels=(labels + 1) % 3)).top1 == 0


def test_a_folder_of_images_calibrates_and_is_judged_like_its_arrays(command):
    image = pytest.importorskip("PIL.Image")
    order = np.argsort(LABELS, kind="stable")
    pixels = (np.moveaxis(IMAGES[order], 1, 3) * 127.5 + 127.5).astype(np.uint8)
    for number, label in enumerate(LABELS[order]):
        Path(f"val/{label}").mkdir(parents=True, exist_ok=True)
        image.fromarray(pixels[number]).save(f"val/{label}/{number:02}.png")
    np.save("a=b.npy", pixels), np.save("y.npy", LABELS[order])
    steps, results = "--scale 1/255 --mean 0.5 --std 0.5,0.5,0.5", []
    for name, data, labels in (("one", "val", ""), ("two", "x=a=b.npy", "--labels y.npy")):
        command(
            f"compile net.onnx --cores 2 --values integer --calibration {data} {steps} -o {name}"
        )
        results.append(
            json.loads(command(f"evaluate {name} --data {data} {labels} {steps} --json").out)
        )
    assert Path("one/manifest.json").read_text() == Path("two/manifest.json").read_text()
    assert results[0] == results[1]
    assert results[0]["top1"] == pytest.approx(top(1, SCORES), abs=0.05)
    assert "outside the range that the program" in command("evaluate one --data val").err
    assert "uses only" in command("evaluate one --data val --scale 1e-4").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate ideal --data test.npz --analog", "compile it with --values integer"),
        ("evaluate net --data test.npz --seeds 3", "add --analog"),
        ("evaluate net --data test.npz --set analog.read_noise=0.1", "add --analog"),
        ("evaluate net --data x.npy", "x.npy comes without labels"),
        ("evaluate net --data x.npy --labels x.npy", "no output has a score for each class"),
        ("evaluate net --data x.npy --labels y.npy", "y.npy: sample 49 has the label 8"),
        ("evaluate net --data x.npy --data y.npy", "give it once"),
        ("evaluate net --data gone", "cannot read gone"),
        ("evaluate net --data test.npz --scores z", "no output 'z'"),
        ("evaluate net --data test.npz --classes x.npy", "--classes is for class folders"),
        ("evaluate net --data test.npz --scale 1/0", "such as 0.5 or 1/255"),
        ("evaluate net --data test.npz --reference x.npy", "cannot prepare x.npy"),
        ("evaluate net --data test.npz --reference relu.onnx", "give the model that"),
        ("compile net.onnx --mean 1 -o out", "--mean applies to the samples of --calibration"),
    ],
)
def test_mistakes(command, line, message):
    np.save("x.npy", IMAGES), np.save("y.npy", [*LABELS[:-1], 8])
    onnx.save(one_op("Relu", [1, 3, 2, 2]), "relu.onnx")
    outcome = command(line)
    assert outcome.status and message in outcome.err and not outcome.out


@pytest.mark.parametrize("options", [{"jobs": 0}, {"seed": 1.5}, {"reference": 3}, {"data": 3}])
def test_bad_arguments(integer, options):
    with pytest.raises(PimError, match=f"{next(iter(options))} must be"):
        integer.evaluate(**{"data": DATA} | options)


def test_the_manuals_commands_and_code_run(command, capsys):
    Path("net").unlink(), Path("samples.npz").symlink_to("test.npz")
    for line in "".join(blocks("evaluation.md", "sh")).splitlines():
        assert command(line.removeprefix("pimdsl ")).status == 0, line
    exec(*blocks("evaluation.md", "python"), {})
    assert 0 < float(capsys.readouterr().out.split()[0]) < 1

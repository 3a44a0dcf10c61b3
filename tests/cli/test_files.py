"""How often the program reads a file, and what it does when it cannot write one."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.builder import Graph

INPUTS, LENGTH = 40, 50_000


@pytest.fixture
def bytes_read(keel_program, tmp_path):
    """Runs the program, and returns how much it read through the system's calls."""

    def run(*arguments):
        command = [keel_program, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tmp_path) as process:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            counts = Path(f"/proc/{process.pid}/io").read_text()
        assert process.returncode == 0
        return int(counts.split("rchar:")[1].split()[0])

    return run


@pytest.fixture
def arrays(save, tmp_path):
    """The contents of all.npz, for a model that returns the greatest value of each input."""
    g = Graph()
    inputs = [g.parameter((LENGTH,), name=f"x{i}") for i in range(INPUTS)]
    save("m.tflite", g.build([g.op("REDUCE_MAX", [x, g.ints(0)], ()) for x in inputs]))
    contents = {f"x{i}": np.full(LENGTH, i, np.float32) for i in range(INPUTS)}
    np.savez(tmp_path / "all.npz", **contents)
    return contents


@pytest.mark.parametrize("times_named", [1, INPUTS])
def test_an_archive_is_read_once_for_all_inputs(bytes_read, arrays, tmp_path, times_named):
    read = bytes_read("run", "m.tflite", *["-i", "all.npz"] * times_named, "-o", "out")
    assert read < 1.5 * (tmp_path / "all.npz").stat().st_size
    assert [np.load(tmp_path / f"out/output_{i}.npy") for i in range(INPUTS)] == [*range(INPUTS)]


def test_an_archive_may_come_through_a_pipe(keel_program, save, tmp_path):
    g = Graph()
    model = save("m.tflite", g.build(g.parameter((2,), name="x")))
    np.savez(tmp_path / "x.npz", x=np.float32([3, 4]))
    command = [keel_program, "run", model, "-i", "/dev/stdin", "-o", "out"]
    subprocess.run(command, input=(tmp_path / "x.npz").read_bytes(), cwd=tmp_path, check=True)
    assert np.load(tmp_path / "out/output_0.npy").tolist() == [3, 4]


def test_an_array_is_read_once_for_all_inputs(bytes_read, arrays, save):
    file = save("x.npy", np.zeros(10 * LENGTH, np.float32))
    assert bytes_read("run", "m.tflite", *["-i", file] * INPUTS) < 2 * file.stat().st_size


@pytest.mark.parametrize("name", ["fixed.npy", "fixed.npz"])
def test_a_fixed_input_is_read_once_for_all_samples(bytes_read, save, tmp_path, name):
    g = Graph()
    table, index = g.parameter((40 * LENGTH,), name="table"), g.parameter((1,), "int32")
    save("m.tflite", g.build(g.op("GATHER", [table, index], (1,))))
    values = np.arange(40 * LENGTH, dtype=np.float32)
    (np.savez if name.endswith("z") else np.save)(tmp_path / name, values)
    for i in range(10):
        save(f"{i}.npy", np.int32([i]))
        save(f"expected_{i}.npy", values[i : i + 1])
    save("list.csv", "".join(f"{i}.npy,expected_{i}.npy\n" for i in range(10)))
    flags = ["-i", f"table={name}", "--checkpoint", "results.json"]
    assert bytes_read("eval", "m.tflite", "list.csv", *flags) < 1.5 * values.nbytes
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["scored"], results["outputs"][0]["max_abs"]) == (10, 0)


def test_samples_and_references_are_read_once(bytes_read, arrays, save, tmp_path):
    g = Graph()
    save("echo.tflite", g.build([g.parameter((LENGTH,), name=name) for name in arrays]))
    save("list.csv", "all.npz,all.npz\n")
    assert bytes_read("eval", "echo.tflite", "list.csv") < 3 * (tmp_path / "all.npz").stat().st_size


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.unsanitized  # Its counts of coverage go to a file.
@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("run {model} --seed 0 -o .", "./output_0.npy"),
        ("run {model} --seed 0 --trace trace.json", "trace.json"),
        ("profile {model} --quick --csv steps.csv", "steps.csv"),
        ("profile {model} --quick --html page.html", "page.html"),
        ("eval {model} {data} --checkpoint progress.json", "progress.json"),
    ],
)
def test_a_limit_on_file_size_is_an_error(run_keel, labelled, tmp_path, command, file):
    words = command.format(model=labelled.model, data=labelled.folder).split()
    is_replaced = file.endswith((".npy", ".csv", ".html"))
    if is_replaced:
        (tmp_path / file).write_text("earlier")
    done = run_keel(*words, status=2, cwd=tmp_path, preexec_fn=limit_file_size)
    assert not is_replaced or (tmp_path / file).read_text() == "earlier"
    assert f"cannot write {file}: File too large" in done.stderr
    assert not list(tmp_path.glob("*.part"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("flag", ["--json", "--help"])
def test_a_limit_on_standard_output_is_an_error(keel_program, labelled, tmp_path, flag):
    with (tmp_path / "out").open("w") as out:
        command = [keel_program, "inspect", labelled.model, flag]
        done = subprocess.run(
            command, stdout=out, stderr=subprocess.PIPE, preexec_fn=limit_file_size
        )
    assert done.returncode == 1 and b"cannot write to standard output" in done.stderr


def test_a_probed_command_does_not_inherit_an_ignored_signal(run_keel, labelled, tmp_path):
    command = ["--", "sh", "-c", "grep SigIgn /proc/self/status; exit 1"]
    log = run_keel("probe", labelled.model, "--state-dir", tmp_path, *command).stdout
    assert (
        int(log.split("SigIgn:")[1].removeprefix("\\x09").split()[0], 16) >> (signal.SIGXFSZ - 1)
        & 1
        == 0
    )

"""The cache folder never gives a wrong answer or an error, and heals itself."""

import contextlib
import ctypes
import json
import mmap
import os
import random
import resource
import signal
import struct
import subprocess
import time

import numpy as np
import pytest

import keel
from support import graphs
from support.builder import Graph
from support.tolerance import assert_close


def network(seed=0, width=256, layers=3, outputs=40):
    """Two signatures, of large and small, half-precision and float weights."""
    g = Graph(seed)
    y = g.input(g.random((2, width)))
    for _ in range(layers):
        y = g.op("FULLY_CONNECTED", [y, g.const(g.random((width, width)) / width**0.5)])
    half = g.op("DEQUANTIZE", [g.const(g.random((outputs, width), "float16"))], dtype="float32")
    g.returns(g.op("FULLY_CONNECTED", [y, half])).signature("first")
    other = g.subgraph()
    weights = other.const(g.random((32, width)))
    other.returns(other.op("FULLY_CONNECTED", [other.parameter((2, width)), weights])).signature(
        "second"
    )
    return g.build(), g.feeds


class App:
    def __init__(self, folder, name="app", cache=None, **parameters):
        self.folder, self.cache = folder / name, cache or folder / "cache"
        self.model = self.folder / "model.tflite"
        self.install(**parameters)

    def install(self, **parameters):
        content, self.inputs = network(**parameters)
        graphs.write(self.folder, content, self.inputs)

    def launch(self, source=None, budget=0, **options):
        """Checks a run against one without a cache. Says whether all weights came from there.

        Being mapped does not show that alone. A large entry is mapped as soon as it is written, and
        how large one is depends on the CPU: kernels pad a matrix to the width of their tile.
        """
        with keel.trace() as events:
            model = keel.Model(
                source or self.model, cache_dir=self.cache, cache_budget_bytes=budget
            )
            runner = keel.Runner(model, threads=1, **options)
            outputs = runner.run(self.inputs)
        assert_close(
            outputs, keel.Runner(keel.Model(self.model), threads=1, **options).run(self.inputs)
        )
        memory = runner.memory()
        has_written = any(event.name == "publish the cache" for event in events)
        return not has_written and memory.mapped_weight_bytes == memory.weight_bytes > 0

    def command(self, program, output):
        return [program, "run", self.model, "--input", self.folder / "input_0.npy", "--threads=1",
                "--cache-dir", self.cache, "--output-dir", self.folder / output]  # fmt: skip

    def check_output(self, output):
        expected = keel.Runner(keel.Model(self.model), threads=1).run(self.inputs)
        assert_close([np.load(self.folder / output / "output_0.npy")], expected)

    def files(self, suffix="weights"):
        return sorted(self.cache.glob(f"keel-*.{suffix}"))


@pytest.fixture
def app(tmp_path):
    return App(tmp_path)


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_the_second_launch_hits(app, choice):
    assert [app.launch(kernels=choice) for _ in range(3)] == [False, True, True]
    assert app.launch(app.model.read_bytes(), kernels=choice)
    assert len(app.files()) == 1


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_a_first_launch_misses_though_all_its_weights_are_large_enough_to_map(tmp_path, choice):
    app = App(tmp_path, outputs=256)
    assert [app.launch(kernels=choice) for _ in range(2)] == [False, True]


def test_a_warm_start_neither_packs_nor_hashes(app):
    time.sleep(0.05)  # A file that has only just been written is hashed again.
    app.launch()
    with keel.trace() as events:
        keel.Runner(keel.Model(app.model, cache_dir=app.cache), threads=1).prepare()
    names = [event.name for event in events]
    assert "hit" in names
    assert not {"pack", "hash the model", "verify the cache"} & set(names)


@pytest.mark.parametrize("choice", ["auto", "xnnpack"])
def test_the_corpus_gives_the_same_bits_cold_and_warm(corpus_model, choice, tmp_path):
    if corpus_model.entry["expect"] == "refusal":
        pytest.skip("it does not run")
    plain, cold, warm = (
        keel.Runner(keel.Model(corpus_model.path, cache_dir=folder), kernels=choice, threads=1).run(
            corpus_model.inputs()
        )
        for folder in (None, tmp_path, tmp_path)
    )
    assert_close(cold, plain)
    assert_close(warm, plain)


def test_another_signature_adds_its_entries(app):
    assert [app.launch(signature=key) for key in ("first", "second") * 2] == [
        False,
        False,
        True,
        True,
    ]


def test_a_model_changed_under_the_same_name_size_and_time(app):
    time.sleep(0.05)
    app.launch()
    before, content = app.model.stat(), bytearray(app.model.read_bytes())
    content[len(content) // 8 * 4 + 2] ^= 0x40  # One weight.
    with app.model.open("r+b") as file:
        file.write(content)
    os.utime(app.model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [app.launch(), app.launch()] == [False, True]
    assert len(app.files()) == 1


def overwrite(path, content):
    with path.open("r+b") as file:
        file.write(content)


@pytest.mark.parametrize("restored", ["after the run", "after a failed run"])
@pytest.mark.parametrize("opened_by", ["path", "descriptor", "a path that is then moved"])
@pytest.mark.parametrize("age", [0, 0.05], ids=["fresh", "settled"])
def test_a_model_overwritten_while_it_is_open_poisons_nothing(app, age, opened_by, restored):
    original, other = app.model.read_bytes(), network(seed=1)[0]
    time.sleep(age)
    if opened_by == "descriptor":
        with app.model.open("rb") as file:
            model = keel.Model.from_descriptor(file.fileno(), cache_dir=app.cache)
    else:
        model = keel.Model(app.model, cache_dir=app.cache)
    if opened_by == "a path that is then moved":
        app.model = app.model.rename(app.folder / "moved.tflite")
    runner = keel.Runner(model, threads=1)

    def has_written_a_matrix():
        return any(path.stat().st_size > 200_000 for path in app.files("partial"))

    overwrite(app.model, other)
    if restored == "after a failed run":
        with contextlib.suppress(keel.CancelledError):
            runner.run(app.inputs, should_cancel=has_written_a_matrix)
        overwrite(app.model, original)
    runner.run(app.inputs)
    overwrite(app.model, original)
    keel.Runner(model, threads=1, signature="second").run(app.inputs)
    assert [app.launch(), app.launch()] == [False, True]


def test_a_write_through_a_mapping_that_leaves_the_stamp_poisons_nothing(app):
    original, other = app.model.read_bytes(), network(seed=1)[0]
    with app.model.open("r+b") as file, mmap.mmap(file.fileno(), 0) as shared:
        shared[:] = original  # Only the first write to a page sets the file's times.
        time.sleep(0.05)
        runner = keel.Runner(keel.Model(app.model, cache_dir=app.cache), threads=1)
        shared[:] = other
        runner.run(app.inputs)
        shared[:] = original
    assert [app.launch(), app.launch()] == [False, True]


def test_a_borrowed_buffer_that_changes_poisons_nothing(app):
    original, other = app.model.read_bytes(), network(seed=1)[0]
    borrowed = bytes(bytearray(original))
    runner = keel.Runner(keel.Model(borrowed, cache_dir=app.cache), threads=1)
    ctypes.memmove(borrowed, other, len(other))  # As a C caller could.
    expected = keel.Runner(keel.Model(other), threads=1).run(app.inputs)
    assert_close(runner.run(app.inputs), expected)
    assert [app.launch(original), app.launch(original)] == [False, True]


def test_a_model_that_is_removed_once_open_is_still_cached(app):
    extracted = app.folder / "extracted.tflite"
    extracted.write_bytes(app.model.read_bytes())
    model = keel.Model(extracted, cache_dir=app.cache)
    extracted.unlink()
    keel.Runner(model, threads=1).run(app.inputs)
    assert app.launch()


def damage(path, rng):
    content, before = bytearray(path.read_bytes()), path.stat()
    size = len(content)
    at = rng.choice(
        [
            rng.randrange(size),
            rng.randrange(min(size, 64)),
            size - 1 - rng.randrange(min(size, 200)),
        ]
    )
    how = rng.choice(["cut", "zero", "flip"])
    if how == "cut":
        del content[at:]
    elif how == "zero" and any(content[at : at + 4096]):
        content[at : at + 4096] = bytes(len(content[at : at + 4096]))
    else:
        content[at] ^= 1 << rng.randrange(8)
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()
    if rng.random() < 0.5:
        time.sleep(0.011)  # Past the tick in which the file was made.
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_damaged_files_are_rebuilt(app, summarize):
    rng = random.Random(0)
    app.launch()
    for _ in range(200):
        damage(app.files()[0], rng)
        assert [app.launch(), app.launch()] == [False, True]
    for suffix in ("seal", "model") * 10:
        damage(app.files(suffix)[0], rng)
        time.sleep(0.03)
        assert app.launch()
    summarize("weight cache: 220 damaged files survived")


def test_a_kill_while_writing_leaves_nothing_wrong(tmp_path, keel_program, full, summarize):
    app, rng = App(tmp_path, width=1024), random.Random(0)
    rounds, kills = 200 if full else 10, 0

    def die_between_entries():
        if (child := os.fork()) == 0:
            try:
                keel.Runner(keel.Model(app.model, cache_dir=app.cache), threads=1).run(
                    app.inputs,
                    should_cancel=lambda: (
                        app.files("partial") and signal.raise_signal(signal.SIGKILL)
                    ),
                )
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        assert app.files("partial")

    def die_at_any_moment():
        child = subprocess.Popen(app.command(keel_program, "killed"))
        while not app.files("partial") and child.poll() is None:
            time.sleep(0.0002)
        time.sleep(rng.uniform(0, 0.008))
        child.kill()
        child.wait()

    for die in [die_between_entries] + [die_at_any_moment] * rounds:
        for path in app.files():
            path.unlink()
        die()
        kills += bool(app.files("partial"))
        assert [app.launch(), app.launch()][1]
        assert not app.files("partial")
    summarize(f"weight cache: {kills} kills while writing survived")


def test_eight_processes_at_once(tmp_path, keel_program):
    app = App(tmp_path, width=1024)
    for _ in range(2):
        children = [subprocess.Popen(app.command(keel_program, f"out{i}")) for i in range(8)]
        assert [child.wait() for child in children] == [0] * 8
        for i in range(8):
            app.check_output(f"out{i}")
    assert len(app.files()) == 1
    assert app.launch()


def test_a_full_disk(app, keel_program):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    subprocess.run(app.command(keel_program, "out"), preexec_fn=limit_files, check=True)
    app.check_output("out")
    assert not app.files() + app.files("partial")
    assert [app.launch(), app.launch()] == [False, True]


@pytest.mark.parametrize("limit", [0, 40, 100_000])
def test_a_limit_on_file_size_kills_nobody(app, keel_program, limit):
    """With the default action for SIGXFSZ, and limits that stop each kind of file."""

    def run():
        command = app.command(keel_program, "out")[:-2]
        return subprocess.check_output(
            command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        )

    assert run()
    assert not app.files() + app.files("partial")
    assert [app.launch(), app.launch()] == [False, True]
    app.files("seal")[0].unlink()
    time.sleep(0.05)  # Now the file is verified, and would be sealed.
    assert run()
    assert app.launch()


@pytest.mark.parametrize("room", ["4k", "300k", "700k"])
def test_a_file_system_that_fills_up(app, keel_program, room):
    app.cache.mkdir()
    script = 'mount -t tmpfs -o "size=$1" none "$2" && shift 2 && "$@" && "$@"'
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"]).returncode != 0:
        pytest.skip("this user cannot have mounts of its own")
    command = ["sh", "-c", script, "sh", room, app.cache, *app.command(keel_program, "out")]
    subprocess.run([*private, *command], check=True)
    app.check_output("out")


@pytest.mark.parametrize("threads", [1, 3])
def test_prepacking_packs_each_matrix_once(app, threads):
    def run(**options):
        with keel.trace() as events:
            runner = keel.Runner(
                keel.Model(app.model), kernels="xnnpack", threads=threads, **options
            )
            outputs = runner.run(app.inputs)
        hits = sum(event.name == "hit" and event.bytes > 200_000 for event in events)
        return outputs, runner.memory().weight_bytes, hits

    on, off = run(), run(disabled_optimizations="prepacking")
    assert_close(on[0], off[0])
    assert on[1] == off[1]
    assert (on[2], off[2]) == (3, 0)


def test_a_folder_that_cannot_be_written_or_made(app, keel_program):
    def read_only_run():
        app.cache.chmod(0o555)
        # Root may write anywhere unless it gives up that capability.
        plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        subprocess.run([*plain, *app.command(keel_program, "out")], check=True)
        app.cache.chmod(0o755)
        app.check_output("out")

    app.cache.mkdir()
    read_only_run()
    assert not list(app.cache.iterdir())
    app.launch()
    app.files("seal")[0].unlink()
    read_only_run()
    app.cache = app.model / "not a folder"
    assert not app.launch()


def test_the_budget_evicts_the_least_recently_used(tmp_path):
    a, b, c = (App(tmp_path, name, seed=seed) for seed, name in enumerate("abc"))
    a.launch()
    budget = int(2.5 * a.files()[0].stat().st_size)
    for each in (b, a, c):
        time.sleep(0.02)
        each.launch(budget=budget)
    assert [each.launch(budget=budget) for each in (a, c, b)] == [True, True, False]
    assert not a.launch(budget=300_000)
    assert 0 < sum(path.stat().st_size for path in a.files()) <= 300_000


def test_the_cache_command_touches_only_its_own_files(app, run_keel):
    def command(action, status=0):
        return json.loads(
            run_keel("cache", action, "--cache-dir", app.cache, "--json", status=status).stdout
        )

    app.launch()
    others = [
        app.cache / name for name in ("notes.txt", "keel-mine.weights", f"keel-{'0' * 32}.txt")
    ]
    for path in others:
        path.write_text("mine")
    assert [(file["name"], file["version"]) for file in command("list")["files"]] == [
        (app.files()[0].name, 1)
    ]
    assert command("verify")["damaged_count"] == 0
    with app.files()[0].open("r+b") as file:
        file.seek(1000)
        file.write(b"rot")
    assert command("list")["damaged_count"] == 0
    assert command("verify", status=1)["damaged_count"] == 1
    command("clear")
    assert sorted(app.cache.iterdir()) == sorted(others)
    run_keel("cache", "list", "--cache-dir", app.cache / "missing", status=2)


def test_the_format_is_as_documented(app):
    app.launch()
    content = app.files()[0].read_bytes()
    magic, version, _, index, count = struct.unpack_from("<8sIIQQ", content)
    assert (magic, version, len(content)) == (b"KEELWGTS", 1, index + 48 * count)
    end = 64
    for _, offset, size, _ in struct.iter_unpack("<16sQQ16s", content[index:]):
        assert offset == end
        end += -(-(size + 64) // 64) * 64
    assert end == index


def test_runners_of_one_model_and_workspace_hold_one_copy(corpus):
    model, workspace = keel.Model(corpus["objectron_cup"].path), keel.Workspace()
    runners = [keel.Runner(model, workspace=workspace, threads=1) for _ in range(8)]
    runners[0].prepare()
    one = runners[0].memory()
    for runner in runners:
        runner.prepare()
    assert runners[-1].memory() == one


def test_runs_of_another_signature_do_not_cut_a_plan_into_many_files(tmp_path):
    content, inputs = network(layers=6)
    model = keel.Model(content, cache_dir=tmp_path)
    other = keel.Runner(model, signature="second", threads=1)
    other.run(inputs)
    weights = len(list(tmp_path.glob("*.weights")))
    keel.Runner(model, signature="first", threads=1).run(inputs, should_cancel=other.invoke)
    assert len(list(tmp_path.glob("*.weights"))) == weights + 1


def test_a_model_that_is_over_the_budget_is_not_hashed_again(app):
    def hashes():
        with keel.trace() as events:
            model = keel.Model(app.model, cache_dir=app.cache, cache_budget_bytes=4096)
            keel.Runner(model, threads=1).prepare()
        return any(event.name == "hash the model" for event in events)

    time.sleep(0.05)  # Only a file that has settled is known by its stamp.
    assert [hashes(), hashes()] == [True, False]

import dataclasses
import gc
import json
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import keel
from support.builder import Graph
from support.tolerance import assert_close

A = np.arange(6, dtype=np.float32).reshape(2, 3)
TYPES = sorted(set(keel._native.TYPE_NAMES) - {"resource", "variant"})


def identity(dtype):
    g = Graph()
    return keel.Runner(keel.Model(g.build(g.parameter((1,), dtype))))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_goes_in_and_out(dtype):
    runner = identity(dtype)
    for shape in ((3, 5), (), (2, 0)):
        value = Graph().random(shape, dtype)
        assert runner.inputs[0].dtype == value.dtype
        assert_close(runner.run(value), [value])


def test_packed_types_agree_with_the_file():
    g = Graph()
    x = g.const([-8, 7, -1], "int4")
    assert keel.Runner(keel.Model(g.build(x))).run()[0].tolist() == [-8, 7, -1]


def test_strings():
    runner = identity("string")
    assert runner.run([["été", b"\0\xff\0"]])[0].tolist() == ["été".encode(), b"\0\xff\0"]
    assert runner.run(np.array(["a", "bc"]))[0].tolist() == [b"a", b"bc"]
    assert runner.run("one")[0].item() == b"one"
    with pytest.raises(keel.InvalidArgumentError, match="str or bytes"):
        runner.run([[1]])


def test_inputs_by_position_and_name(adder):
    assert [info.name for info in adder.inputs + adder.outputs] == ["a", "b", "twice"]
    assert_close(adder.run([A, A]), [4 * A])
    assert_close(adder.run({"b": -A}), [0 * A])
    assert_close(adder.run({"t_a": [[1, 2, 3]]}), [2 * (np.float32([1, 2, 3]) - A)])
    assert_close([adder.input("b")], [-A])
    assert adder.output("twice").shape == adder.output_shape(-1) == (2, 3)


def test_any_layout(adder):
    unaligned = np.frombuffer(b"x" + A.tobytes(), np.float32, offset=1).reshape(2, 3)
    for value in (np.asfortranarray(A), A.repeat(2, 1)[:, ::2], A.astype(">f4"), unaligned):
        assert_close(adder.run([value, A]), [4 * A])


def test_outputs_are_the_callers_own(adder):
    (first,) = adder.run([A, A])
    adder.run([np.ones((500, 3), np.float32)] * 2)
    first += 1
    assert_close([first], [4 * A + 1])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([A], "takes 2 inputs"),
        ([A, A.astype(np.float64)], "float64"),
        ([A, A.astype("datetime64[s]")], "datetime64"),
        ([A, ["text"]], "do not fit float32"),
        ([A, [[1], [2, 3]]], "do not fit float32"),
        ({"c": A}, "c"),
        ({"a": A}, "b"),
        ([A, A.T], "ADD"),
    ],
)
def test_bad_inputs(adder, inputs, message):
    with pytest.raises(keel.InvalidArgumentError, match=message):
        adder.run(inputs)
    assert_close(adder.run([A, A]), [4 * A])


@pytest.mark.parametrize("values", [[1.5], [300], [2**70]])
def test_python_values_are_never_truncated(values):
    with pytest.raises(keel.InvalidArgumentError, match="do not fit int8"):
        identity("int8").run([values])


def test_nothing_to_read_yet(adder):
    for read in (adder.input, adder.output):
        for port in (0, 7):
            with pytest.raises(keel.InvalidArgumentError):
                read(port)


@pytest.mark.parametrize(
    "options",
    [{"kernels": "fast"}, {"signature": "absent"}, {"threads": -1}, {"extra_outputs": [99]},
     {"disabled_optimizations": ["absent"]}],
)  # fmt: skip
def test_bad_options(adder, options):
    with pytest.raises(keel.InvalidArgumentError):
        keel.Runner(adder.model, **options)


def test_extra_outputs(adder):
    runner = keel.Runner(adder.model, extra_outputs=["inner", 0])
    assert_close(runner.run([A, A]), [4 * A, 2 * A, A])


def test_memory_limit(adder):
    runner = keel.Runner(adder.model, memory_limit=100_000)
    with pytest.raises(MemoryError):
        runner.run([np.ones((100_000, 3), np.float32)] * 2)
    assert_close(runner.run([A, A]), [4 * A])


@pytest.mark.parametrize("empty", [keel.empty, np.empty])
def test_bound_arrays(adder, empty):
    a, out = empty((4, 3), np.float32), empty((4, 3), np.float32)
    adder.resize_input("a", a.shape)
    adder.set_input("b", [1, 1, 1])
    adder.prepare()
    assert adder.output_shape(0) == out.shape
    adder.bind({"a": a}, {"twice": out})
    for value in (1, 2):
        a[:] = value
        adder.invoke()
        assert (out == 2 * (value + 1)).all()
    adder.bind(outputs={0: None})
    a[:] = 9
    del a
    gc.collect()
    assert (adder.run()[0] == 20).all()
    assert (out == 6).all()


def test_only_whole_padded_arrays_have_room_to_spare():
    array = keel.empty((4, 3))
    assert array.ctypes.data % 64 == 0
    spare = keel._arrays.spare_bytes
    assert [spare(x) for x in (array, array.ravel(), array[:2], A)] == [64, 64, 0, 0]


def test_bad_bindings(adder):
    read_only = np.frombuffer(bytes(24), np.float32)
    both = np.zeros(7, np.float32)
    for inputs, outputs in [
        ({0: A.astype(np.int32)}, {}),
        ({0: A.reshape(3, 2)}, {}),
        ({0: np.asfortranarray(A)}, {}),
        ({0: A.tolist()}, {}),
        ({}, {0: read_only}),
        ({0: both[:6].reshape(2, 3)}, {0: both[1:]}),
    ]:
        with pytest.raises(keel.InvalidArgumentError):
            adder.bind(inputs, outputs)
    assert_close(adder.run([A, A]), [4 * A])


def test_workspace(adder):
    workspace = keel.Workspace()
    runner = keel.Runner(adder.model, workspace=workspace, kernels="reference")
    runner.run([np.ones((1000, 3), np.float32)] * 2)
    assert runner.memory().workspace_bytes == workspace.bytes >= 12_000
    workspace.trim()
    assert workspace.bytes == 0
    assert_close(runner.run([A, A]), [4 * A])


def test_state_is_shared_and_reset():
    g = Graph()
    setup = g.subgraph()

    def handle(graph):
        return graph.op("VAR_HANDLE", [], (), "resource", shared_name="count")

    setup.op("ASSIGN_VARIABLE", [handle(setup), setup.const([0.0])], outputs=[])
    g.op("CALL_ONCE", [], outputs=[], init_subgraph_index=setup)
    count = g.op("ADD", [g.op("READ_VARIABLE", [handle(g)], (1,), "float32"), g.const(1.0)], (1,))
    g.op("ASSIGN_VARIABLE", [handle(g), count], outputs=[])
    first = keel.Runner(keel.Model(g.build(count)))
    second, apart = keel.Runner(first.model, share_state_with=first), keel.Runner(first.model)
    assert [runner.run()[0].item() for runner in (first, second, apart, first)] == [1, 2, 1, 3]
    second.reset()
    assert first.run()[0].item() == 1


def test_profile_and_plan_are_plain_records(adder):
    runner = keel.Runner(adder.model, kernels="reference")
    plan = runner.plan()
    assert [(step.kernel, step.nanoseconds) for step in plan.steps] == [("ADD", 0), ("MUL", 0)]
    assert keel.Id(0, 2) in [allocation.tensor for allocation in plan.allocations]
    with pytest.raises(keel.InvalidArgumentError):
        runner.profile()
    runner.run([A, A], profile=True)
    profile = runner.profile()
    assert profile.nanoseconds > 0
    assert profile.fates == {(0, 0): "run", (0, 1): "run"}
    assert pickle.loads(pickle.dumps(profile)) == profile
    step = json.loads(json.dumps(dataclasses.asdict(profile.steps[1])))
    assert (step["operators"], step["outputs"]) == ([[0, 1]], [["float32", [2, 3]]])


def test_threads_that_share_a_runner_get_their_own_answers(adder):
    def run(number):
        return adder.run([np.full((number + 1, 3), number, np.float32), [0]])[0].mean()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(200))) == list(range(0, 400, 2))


def test_a_failed_invoke_leaves_the_runner_to_other_threads(adder):
    with pytest.raises(keel.InvalidArgumentError, match="is not set"):
        adder.invoke()
    other = threading.Thread(target=adder.run, args=([A, A],), daemon=True)
    other.start()
    other.join(600)
    np.testing.assert_array_equal(adder.output(0), 4 * A)


def test_trace(adder):
    with keel.trace() as events:
        adder.run([A, A])
        with pytest.raises(keel.InvalidArgumentError), keel.trace():
            pass
    kinds = [event.kind for event in events]
    assert kinds.count("begin") == kinds.count("end") > 0
    assert "run" in {event.category for event in events}


def test_code_cache_limit():
    before = keel.code_cache_info().limit_bytes
    keel.set_code_cache_limit(before + 4096)
    assert keel.code_cache_info().limit_bytes == before + 4096
    keel.set_code_cache_limit(before)


def test_bound_arrays_that_lack_padding_are_counted(adder):
    a, b, twice = keel.empty((2, 3)), np.ones((2, 3), np.float32), np.ones((2, 3), np.float32)
    adder.bind({"a": a})
    assert adder.memory().copied_binding_bytes == 0
    adder.bind({"b": b}, {"twice": twice})
    assert adder.memory().copied_binding_bytes == b.nbytes + twice.nbytes


def test_constants_and_variables():
    g = Graph()
    state, scale = g.variable((1, 3), name="state"), g.const([1.0, 2.0, 3.0], name="scale")
    model = keel.Model(g.build(g.op("MUL", [state, scale], (1, 3))))
    runner = keel.Runner(model, threads=1)
    assert model.constant("scale").tolist() == [1, 2, 3]
    runner.set_variable("state", [[1, 1, 1], [2, 2, 2]])
    assert runner.run()[0].tolist() == [[1, 2, 3], [2, 4, 6]]
    for mistake, message in (
        (lambda: model.constant("state"), "is no constant"),
        (lambda: runner.variable("scale"), "is no variable"),
        (lambda: runner.variable(99), "there is no tensor"),
        (lambda: runner.set_variable("state", np.int8([1])), "must be float32"),
    ):
        with pytest.raises(keel.InvalidArgumentError, match=message):
            mistake()
    assert runner.variable("state").shape == (2, 3)
    runner.reset()
    assert runner.variable("state").tolist() == [[0, 0, 0]]

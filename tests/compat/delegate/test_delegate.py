"""libkeel_delegate, inside the unmodified wheel of LiteRT."""

import copy
import json
import mmap
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as lite
from ai_edge_litert import pywrap_genai_ops
from ai_edge_litert import schema_py_generated as schema

import keel
from support import litert
from support.builder import Graph, Quant, serialize
from support.corpus import ROOT
from support.encoding import AlignedBuffer, table

X = np.float32([[1, -2, 3]])
BARE = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


@pytest.fixture(scope="module")
def load(build_dir):
    return lambda **options: lite.load_delegate(str(build_dir / "lib/libkeel_delegate.so"), options)


@pytest.fixture(scope="module")
def host_copy(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "host_copy.so"
    source = Path(__file__).with_name("host_copy.c")
    include = f"-I{ROOT}/src/compat/include"
    subprocess.run(["cc", "-shared", "-fPIC", include, source, "-o", library], check=True)
    return lite.load_delegate(str(library))


@pytest.fixture
def host(load, host_copy, tmp_path):
    """An interpreter of a model's bytes or path. Keel's delegate gets the options."""

    def make(model, *, needs_path=True, **options):
        if isinstance(model, bytes):
            path = tmp_path / f"{hash(model)}.tflite"
            path.write_bytes(model)
            model = path
        ours = load(**options, **({"model_path": model} if needs_path else {}))
        return interpreter(model, ours, host_copy)

    return make


def interpreter(model, *delegates, kind=lite.Interpreter, **options):
    source = {"model_content": model} if isinstance(model, bytes) else {"model_path": str(model)}
    return kind(
        **source, experimental_delegates=delegates, experimental_op_resolver_type=BARE, **options
    )


def run(runner, inputs):
    litert.set_inputs(runner, inputs)
    runner.invoke()
    return litert.outputs(runner)


def delegate_nodes(runner):
    """Those of the first subgraph. Keel's come before HostCopy's."""
    return [op for op in runner._get_ops_details() if op["op_name"] == "DELEGATE"]


def fates(path):
    return [(op["type"], op["fate"]) for op in json.loads(path.read_text())["operators"]]


def maybe_copy(graph, x, is_divided):
    return graph.op("HostCopy", [x], x.shape) if is_divided else x


def scaling(factor, is_divided=False):
    g = Graph()
    y = maybe_copy(g, g.op("MUL", [g.input(X), g.const(np.float32(factor))], X.shape), is_divided)
    return g.build(g.op("NEG", [y], X.shape))


whole_and_divided = pytest.mark.parametrize("is_divided", [False, True], ids=["whole", "divided"])


def test_it_exports_two_functions_and_imports_none_of_the_hosts(build_dir):
    command = ["nm", "-D", "--format=just-symbols", build_dir / "lib/libkeel_delegate.so"]
    exported = subprocess.check_output([*command, "--defined-only"], text=True).split()
    assert exported == ["tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"]
    assert "TfLite" not in subprocess.check_output(command, text=True)


@pytest.fixture
def hosted_model(corpus_model):
    try:
        interpreter(corpus_model.path)
    except ValueError as error:
        pytest.skip(f"LiteRT refuses the file before it asks any delegate: {str(error)[:60]}")
    return corpus_model


def test_corpus(host, hosted_model, tmp_path):
    profile = tmp_path / "profile.json"
    runner = host(hosted_model.path, profile_path=profile)
    if hosted_model.entry["expect"] == "refusal":  # The host lacks those operators too.
        with pytest.raises(RuntimeError, match=r"unresolved custom op|Select TensorFlow op"):
            run(runner, hosted_model.inputs())
        return
    assert hosted_model.fault(run(runner, hosted_model.inputs())) is None
    del runner
    assert "numbers from 0" not in json.loads(profile.read_text())["model"]  # It is not divided.


def with_a_host_operator(path):
    """Routes the first result of an operator in the middle of the model through HostCopy."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    model.buffers = [b if b.data is None else AlignedBuffer(bytes(b.data)) for b in model.buffers]
    graph = model.subgraphs[0]
    plain = (schema.TensorType.FLOAT32, schema.TensorType.INT8, schema.TensorType.UINT8)
    found = [
        (position, op)
        for position, op in enumerate(graph.operators)
        if len(op.outputs) and graph.tensors[op.outputs[0]].type in plain
    ]
    if not found:
        pytest.skip("no operator has a plain result")
    position, op = found[len(found) * 3 // 4]
    result, op.outputs = op.outputs[0], [len(graph.tensors), *op.outputs[1:]]
    graph.tensors.append(copy.copy(graph.tensors[result]))
    custom = schema.BuiltinOperator.CUSTOM
    code = table("OperatorCode", builtinCode=custom, deprecatedBuiltinCode=custom, version=1)
    code.customCode = "HostCopy"
    ports = {"inputs": op.outputs[:1], "outputs": [result]}
    added = table("Operator", opcodeIndex=len(model.operatorCodes), **ports)
    model.operatorCodes.append(code)
    graph.operators.insert(position + 1, added)
    return serialize(model)


def test_corpus_around_an_operator_of_the_hosts(host, hosted_model, full):
    if hosted_model.entry["expect"] == "refusal":
        pytest.skip("neither runtime has its operators")
    if not full and hosted_model.path.stat().st_size > 400_000:
        pytest.skip("large models need --full")
    runner = host(with_a_host_operator(hosted_model.path))
    assert hosted_model.fault(run(runner, hosted_model.inputs())) is None


def test_a_custom_operator_that_is_registered_with_the_host(load):
    g = Graph()
    position, x = g.input(np.int64([1])), g.input(g.random((1, 1, 2, 4)))
    cache = [g.tensor((1, 3, 2, 4)), g.tensor((1, 3, 2, 4))]
    key, value = g.op("MUL", [x, g.const(np.float32(2))], x.shape), g.op("NEG", [x], x.shape)
    options = {"kv_cache_max": 3, "num_layers": 1, "layer_index": 0}
    g.op("odml.update_kv_cache", [position, key, value], outputs=cache, **options)
    model = g.build(g.op("SUB", cache, cache[0].shape))
    runner = interpreter(
        model,
        load(),
        kind=lite.InterpreterWithCustomOps,
        custom_op_registerers=[pywrap_genai_ops.GenAIOpsRegisterer],
    )
    np.testing.assert_allclose(run(runner, g.feeds)[0][:, 1:2], 3 * x.data, rtol=1e-6)
    assert len(delegate_nodes(runner)) == 2


@pytest.mark.parametrize("is_first", [True, False])
def test_it_needs_no_option_before_or_after_another_delegate(load, host_copy, is_first):
    delegates = (load(), host_copy)[:: 1 if is_first else -1]
    runner = interpreter(scaling(2, is_divided=True), *delegates)
    np.testing.assert_array_equal(run(runner, [X])[0], -2 * X)
    assert len(delegate_nodes(runner)) == 3


def test_it_runs_beside_the_default_delegate(load):
    runner = lite.Interpreter(model_content=scaling(2), experimental_delegates=[load()])
    np.testing.assert_array_equal(run(runner, [X])[0], -2 * X)
    assert len(delegate_nodes(runner)) == 1


def test_a_model_without_constants_needs_its_path(host):
    g = Graph()
    model = g.build(g.op("NEG", [g.input(X)], X.shape))
    with pytest.raises(RuntimeError, match="set the option model_path"):
        host(model, needs_path=False)
    np.testing.assert_array_equal(run(host(model), [X])[0], -X)


def test_the_file_must_be_the_hosts_model(load, tmp_path):
    def unary(kind):
        g = Graph()
        return g.build(g.op(kind, [g.input(X)], X.shape))

    path = tmp_path / "other.tflite"
    for other, own in (
        (scaling(2), scaling(3)),
        (unary("ABS"), unary("NEG")),
        (scaling(2), unary("NEG")),
    ):
        path.unlink(missing_ok=True)
        path.write_bytes(other)
        with pytest.raises(RuntimeError, match="the model is not the interpreter's"):
            interpreter(own, load(model_path=path))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"thread": 2}, "no option 'thread'; there are model_path"),
        ({"threads": "2x"}, "threads must be a number"),
        ({"threads": -1}, "threads must be a number"),
        ({"model_path": "absent.tflite"}, "absent.tflite"),
    ],
)
def test_bad_options(load, options, cause):
    with pytest.raises(ValueError, match=cause):
        load(**options)


@whole_and_divided
def test_resizing(host, is_divided):
    runner = host(scaling(2, is_divided), needs_path=False)
    large = X.repeat(50_000, 0)  # Such an output is written in place.
    for x in (X, large, large + 1, large.repeat(2, 1), X.T, X[:0], X.repeat(16, 1), large):
        np.testing.assert_array_equal(run(runner, [x])[0], -2 * x, strict=True)


@whole_and_divided
def test_a_size_that_depends_on_data(host, is_divided):
    g = Graph()
    found = g.op("WHERE", [g.input(np.zeros(200, bool))], (1, 1), "int64")
    runner = host(g.build(g.op("NEG", [maybe_copy(g, found, is_divided)], (1, 1))))
    for mask in (np.arange(200) < count for count in (2, 200, 1)):
        np.testing.assert_array_equal(run(runner, [mask])[0], -np.argwhere(mask))


def test_strings(host):
    g = Graph()
    words = g.input(np.array([b"a", b"", b"two words"], object), "string")
    indices = g.input(np.int32([2, 0]))
    runner = host(g.build(g.op("GATHER", [words, indices], (2,))))
    for chosen in ([2, 0], [0, 2], [1, 1], [2, 2, 0]):
        (result,) = run(runner, [words.data, np.int32(chosen)])
        assert result.tolist() == words.data[chosen].tolist()


def test_outputs_that_are_inputs_or_repeated(host):
    g = Graph()
    x, _ = g.input(X), g.input(X)
    y = g.op("NEG", [x], X.shape)
    np.testing.assert_array_equal(run(host(g.build([y, x, y])), g.feeds), [-X, X, -X])


@whole_and_divided
def test_variable_tensors_are_the_hosts_to_reset_and_resize(host, is_divided):
    g = Graph()
    x, state = g.input(X), g.variable((1, 2))
    weights = [g.const(g.random(shape)) for shape in ((2, 3), (2, 2), (2,))]
    y = g.op("RNN", [maybe_copy(g, x, is_divided), *weights, state], (1, 2))
    runner = host(g.build(y))
    w, r, bias = (each.data for each in weights)
    for batch in (X, np.vstack([X, -X])):
        first = batch @ w.T + bias
        runner.resize_tensor_input(state.index, first.shape)
        for _ in range(2):
            for expected in (first, first + first @ r.T):
                np.testing.assert_allclose(run(runner, [batch])[0], expected, rtol=1e-5)
                np.testing.assert_allclose(runner.get_tensor(state.index), expected, rtol=1e-5)
            runner.reset_all_variables()


def counter(is_divided):
    """The signature `add` changes a resource variable, which `read` reads."""
    g = Graph()
    setup, reader = g.subgraph(), g.subgraph()

    def handle(graph):
        return graph.op("VAR_HANDLE", [], (), "resource", shared_name="sum")

    def read(graph):
        return graph.op("READ_VARIABLE", [handle(graph)], X.shape, "float32")

    setup.op("ASSIGN_VARIABLE", [handle(setup), setup.const(0 * X)], outputs=[])
    g.op("CALL_ONCE", [], outputs=[], init_subgraph_index=setup)
    total = g.op("ADD", [read(g), maybe_copy(g, g.input(X), is_divided)], X.shape)
    g.op("ASSIGN_VARIABLE", [handle(g), total], outputs=[])
    g.returns(total).signature("add")
    scaled = reader.op("MUL", [read(reader), reader.input(X)], X.shape)
    reader.returns(scaled).signature("read")
    return g.build()


@whole_and_divided
def test_signatures_share_state_and_interpreters_do_not(load, host_copy, is_divided):
    model, delegate = counter(is_divided), load(threads=2)

    def count(times):
        runner = interpreter(model, delegate, host_copy)
        assert len(delegate_nodes(runner)) == 1 + is_divided
        for _ in range(times):
            runner.get_signature_runner("add")(input_0=X)
        return runner.get_signature_runner("read")(input_0=X)["output_0"]

    counts = range(1, 40, 5)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(count, counts)), [n * X * X for n in counts])


@whole_and_divided
def test_a_loop(host, is_divided):
    g = Graph()
    condition, body = g.subgraph(), g.subgraph()
    operands = [condition.parameter(()), condition.const(100.0, "float32")]
    condition.returns(condition.op("LESS", operands, (), "bool"))
    doubled = body.op("MUL", [body.parameter(()), body.const(2.0, "float32")], ())
    body.returns(body.op("ABS", [maybe_copy(body, doubled, is_divided)], ()))
    y = g.op(
        "WHILE", [g.parameter(())], (), cond_subgraph_index=condition, body_subgraph_index=body
    )
    runner = host(g.build(y), needs_path=False)
    assert [run(runner, [np.array(x, np.float32)])[0] for x in (1, -3, 500)] == [128, 192, 500]


def test_the_host_can_preserve_all_tensors(load):
    runner = interpreter(scaling(2), load(), experimental_preserve_all_tensors=True)
    np.testing.assert_array_equal(run(runner, [X])[0], -2 * X)
    np.testing.assert_array_equal(runner.get_tensor(2), 2 * X)


def two_layers(weights_are_after_the_flatbuffer=False):
    """With float16 weights, on either side of an operator of the host's."""
    g = Graph()
    halves = [g.const(g.random((64, 64), "float16")) for _ in range(2)]
    first, second = (g.op("DEQUANTIZE", [w], w.shape, "float32") for w in halves)
    x = g.input(g.random((1, 64)))
    y = g.op("HostCopy", [g.op("FULLY_CONNECTED", [x, first, None], x.shape)], x.shape)
    model = g.model(g.op("FULLY_CONNECTED", [y, second, None], x.shape))
    tail, start = b"", 4096
    for w in halves if weights_are_after_the_flatbuffer else ():
        model.buffers[w.table.buffer] = table(
            "Buffer", offset=start + len(tail), size=w.data.nbytes
        )
        tail += w.data.tobytes()
    expected = x.real @ halves[0].real.T @ halves[1].real.T
    return serialize(model).ljust(start, b"\0") + tail, g.feeds, expected


@pytest.mark.parametrize("is_outside", [False, True])
def test_every_part_has_its_weights_as_constants(host, run_keel, tmp_path, is_outside):
    model, inputs, expected = two_layers(is_outside)
    runner = host(model, profile_path=tmp_path / "profile.json")
    np.testing.assert_allclose(run(runner, inputs)[0], expected, atol=1e-3)
    del runner
    folded, product = ("DEQUANTIZE", "folded"), ("FULLY_CONNECTED", "run")
    assert fates(tmp_path / "profile.json") == [folded, ("DEQUANTIZE", "removed"), product]
    assert fates(tmp_path / "profile.2.json") == [folded, product]
    assert run_keel("report", tmp_path / "profile.2.json").stdout.startswith(
        "Node 2 of 2 of Keel's delegate, which numbers from 0 these operators of the file's "
        "subgraph 0: 1 4\n"
    )


def test_block_scales_reach_a_part(host):
    g = Graph()
    quant = Quant(g.random((4, 2), low=0.1, high=1), block_size=32)
    w, x = g.const(g.random((4, 64), "int4"), quant=quant), g.input(g.random((1, 64)))
    plain = g.build(g.op("FULLY_CONNECTED", [x, w, None], (1, 4)))
    divided = g.build(g.op("HostCopy", g.outputs, (1, 4)))
    expected = keel.Runner(keel.Model(plain)).run(g.feeds)
    np.testing.assert_array_equal(run(host(divided), g.feeds), expected)


@pytest.mark.unsanitized
def test_interpreters_of_one_buffer_share_their_packed_weights(load):
    g = Graph()
    x, w = g.input(g.random((1, 2048))), g.const(g.random((2048, 2048)))
    model, delegate = g.build(g.op("FULLY_CONNECTED", [x, w, None], x.shape)), load()
    runners, resident = [], []
    for _ in range(5):
        runners.append(interpreter(model, delegate))
        run(runners[-1], g.feeds)
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE)
    assert resident[-1] - resident[0] < w.data.nbytes


def test_the_weight_cache_is_that_of_keel_itself(host, corpus, tmp_path):
    model, cache = corpus["hand_lite"], tmp_path / "cache"
    assert model.fault(run(host(model.path, cache_dir=cache), model.inputs())) is None
    stored = set(cache.iterdir())
    runner = keel.Runner(keel.Model(model.path, cache_dir=cache), threads=1)
    runner.run(model.inputs())
    assert runner.memory().mapped_weight_bytes > 0
    assert set(cache.iterdir()) == stored


def test_the_profile(load, run_keel, tmp_path):
    g = Graph()
    y = g.tensor(X.shape, name=b'"\x1b\xff')
    g.op("TANH", [g.input(X)], outputs=[y])
    path, saved = tmp_path / "model.tflite", tmp_path / "caf\u00e9.json"
    path.write_bytes(g.build(y))
    runner = interpreter(path, load(model_path=path, profile_path=saved), num_threads=2)
    runner.allocate_tensors()
    for _ in range(3):
        runner.invoke()
    del runner
    report = json.loads(run_keel("report", saved, "--json").stdout)
    assert (report["runs"], report["threads"]) == (3, 2)
    (step,), (op,) = report["steps"], report["operators"]
    assert (op["type"], op["name"]) == ("TANH", '"\x1b\ufffd')
    assert 0 < op["ms"] == step["ms"] <= report["total_ms"]
    assert sorted(tmp_path.iterdir()) == [saved, path]


def test_a_profile_that_cannot_be_saved_fails_at_the_start(host, tmp_path):
    with pytest.raises(RuntimeError, match="profile_path cannot be written"):
        host(scaling(2), profile_path=tmp_path / "absent" / "profile.json")


@whole_and_divided
def test_a_failed_run_names_its_cause_and_leaves_the_interpreter_usable(host, is_divided):
    g = Graph()
    indices = maybe_copy(g, g.input(np.int32([0])), is_divided)
    runner = host(g.build(g.op("GATHER", [g.const(X[0]), indices], (1,))))
    where = r".*operators of the file's subgraph 0: 1\]" if is_divided else ""
    with pytest.raises(RuntimeError, match=f"GATHER.*index 10{where}"):
        run(runner, [np.int32([10])])
    assert run(runner, [np.int32([2])])[0] == [3]

"""One script for each interface runs on LiteRT and on Keel, and their transcripts must agree."""

import dataclasses
import enum
import importlib.util
import inspect
import pkgutil
import re
import subprocess

import ai_edge_litert
import numpy as np
import pytest

import keel
from support.builder import Graph
from support.corpus import ROOT

X = np.float32([[1, -2, 3], [4, 5, -6]])
WORDS = np.array([b"one", b"", b"three"])


class Transcript:
    """`note(f, ...)` calls f, and keeps what it returned or the kind of its exception."""

    def __init__(self):
        self.entries, self.called = [], set()

    def __call__(self, function, *arguments, **named):
        self.called.add(getattr(function, "__qualname__", ""))
        place = f"line {inspect.currentframe().f_back.f_lineno}"
        try:
            result = function(*arguments, **named)
        except (RuntimeError, ValueError, TypeError, OSError, AttributeError) as error:
            kinds = (RuntimeError, ValueError, TypeError, OSError, AttributeError)
            self.entries.append((place, [kind for kind in kinds if isinstance(error, kind)]))
            return None
        self.entries.append((place, plain(result)))
        return result


def plain(value):
    """Arrays with their types and shapes, dicts with their order, and objects by their class."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tolist()
    if isinstance(value, dict):
        return [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    is_simple = value is None or isinstance(value, int | float | str | bytes | type)
    return value if is_simple else type(value).__name__


def two_signatures():
    """Names, tensors and ports are all in different orders."""
    g = Graph()
    b, a = (g.parameter(X.shape, name=name, shape_signature=(-1, 3)) for name in "ba")
    difference = g.op("SUB", [a, b], X.shape)
    scaled = g.op("MUL", [difference, g.const(2.0)], X.shape)
    g.returns([scaled, difference])
    g.signature("subtract", {"y": a, "z": b}, {"p": difference, "q": scaled})
    other = g.subgraph()
    other.returns(other.op("NEG", [other.parameter((4,), "int32")], (4,))).signature("negate")
    return g.build()


def negation():
    g = Graph()
    return g.build(g.op("NEG", [g.parameter((3,), name="x")], (3,)))


def compiled_model_script(lite, note, path):
    Model, Buffer = lite.CompiledModel, lite.TensorBuffer
    cpu = lite.HardwareAccelerator.CPU
    note(Model.from_file, str(path) + ".absent")
    note(Model.from_buffer, b"this is no model at all")
    note(Model.from_buffer, "nor is this")
    note(Model.from_file, str(path), cpu, options=lite.Options())
    note(Model.from_file, str(path), lite.HardwareAccelerator(0))
    note(lite.Environment.create, "a", runtime_path="b")
    note(lite.Environment.create, lite.EnvironmentOptions(), compiler_cache_dir="b")
    environment = note(lite.Environment.create)
    options = note(lite.Options.create)
    options.cpu_options.num_threads = 2
    options.cpu_options.kernel_mode = lite.CpuKernelMode.BUILTIN
    model = note(Model.from_file, str(path), environment=environment, options=options)
    note(lambda: model.environment is environment)

    note(model.get_num_signatures)
    note(model.get_signature_list)
    note(model.get_signature_by_index, 1)
    for key in ("subtract", "negate", "", "absent"):
        note(model.get_signature_index, key)
        note(model.get_input_tensor_details, key)
        note(model.get_output_tensor_details, key)
        note(model.create_input_buffer_by_name, key, "y")
        note(model.create_output_buffer_by_name, key, "q")
    for port, signature in ((0, 0), (1, 0), (0, 1), (1, 1), (-1, 0), (0, 2)):
        note(model.get_input_buffer_requirements, port, signature)
        note(model.get_output_buffer_requirements, port, signature)
    note(model.create_input_buffers, 2)

    inputs, outputs = note(model.create_input_buffers, 0), note(model.create_output_buffers, 0)
    note(inputs[0].get_tensor_details)
    for data in (X.tolist(), X.astype("float64"), X.repeat(2, 0), X.T, X[0].astype("int8")):
        note(inputs[0].write, data)
    note(inputs[1].write, 3 * X)
    note(model.run_by_index, 0, inputs, outputs)
    for count, dtype in ((6, "float32"), (2, np.int64), (7, np.float32), (-1, bool), (1, "?!")):
        note(outputs[0].read, count, dtype)
    for arguments in ((0, inputs[:1], outputs), (0, inputs, outputs[:1]), (2, inputs, outputs)):
        note(model.run_by_index, *arguments)
    by_name = {"y": inputs[0], "z": inputs[1]}, {"p": outputs[0], "q": outputs[1]}
    note(model.run_by_name, "subtract", *by_name)
    note(outputs[0].read, 6, np.float32)
    note(model.run_by_name, "subtract", by_name[0], {"p": outputs[0]})
    note(model.run_by_name, "absent", *by_name)

    for arguments in (
        (0, [2, 4]),
        (0, [6]),
        (2, [2, 3]),
        (0, [-1, 3], 0, False),
        (0, [], 0, False),
    ):
        note(model.resize_input_tensor, *arguments)
    note(model.resize_input_tensor_by_name, "subtract", "absent", [4, 3])
    note(model.resize_input_tensor_by_name, "absent", "y", [4, 3])
    note(model.resize_input_tensor, 0, [4, 3])
    note(model.get_output_tensor_details, "subtract")  # The inputs do not fit together yet.
    note(model.resize_input_tensor_by_name, "subtract", "y", [4, 3])
    note(model.get_output_tensor_details, "subtract")
    tall, results = model.create_input_buffers(0), model.create_output_buffers(0)
    tall[0].write(X.repeat(2, 0))
    tall[1].write(-X.repeat(2, 0))
    note(model.run_by_index, 0, tall, results)
    note(results[1].read, 12, np.float32)
    note(model.run_by_index, 0, inputs, outputs)  # The buffers bring their shapes back.
    note(model.get_input_tensor_details, "subtract")

    note(inputs[0].destroy)
    note(inputs[0].destroy)
    note(inputs[0].read, 1, np.float32)
    note(inputs[0].get_tensor_details)
    note(model.run_by_index, 0, inputs, outputs)
    note(model.close)
    note(environment.close)
    note(Model.from_file, str(path), environment=environment)

    with Model.from_buffer(negation()) as model:
        (key,) = note(model.get_signature_list)
        note(model.is_fully_accelerated)
        note(model.get_output_tensor_details, key)
        x, y = keel.empty(3), keel.empty(3)  # LiteRT shares only arrays that are so aligned.
        source, target = (note(Buffer.create_from_host_memory, array) for array in (x, y))
        x[...] = X[0]
        note(model.run_by_index, 0, [source], [target])
        note(y.copy)
        for wrong in (X, X[0].astype("int8")):
            note(model.run_by_index, 0, [Buffer.create_from_host_memory(wrong)], [target])
        note(model.run_by_index, 0, [source], [Buffer.create_from_host_memory(X[0, :2])])
        note(Buffer.create_from_host_memory, X.T)
        note(Buffer.create_from_host_memory(X).get_tensor_details)


def interpreter_script(lite, note, path):
    plain_kernels = {"experimental_op_resolver_type": lite.OpResolverType(3)}
    note(lite.Interpreter)
    note(lite.Interpreter, str(path), path.read_bytes())
    note(lite.Interpreter, model_content="text")
    for options in ({"num_threads": 0}, {"num_threads": 1.5}, {"experimental_op_resolver_type": 9}):
        note(lite.Interpreter, path, **options)
    note(lite.InterpreterWithCustomOps, ["absent"], model_path=path)
    note(lite.InterpreterWithCustomOps, model_path=path)

    model = lite.Interpreter(path, **plain_kernels)
    note(lambda: model.experimental_compress_quantization_zero_points)
    for describe in (model.num_subgraphs, model.get_signature_list, model.get_input_details,
                     model.get_output_details, model.get_tensor_details, model._get_ops_details,
                     model._get_full_signature_list, model.invoke):  # fmt: skip
        note(describe)
    for index in (1, 99):
        note(model.get_tensor_details, index)
        note(model._get_op_details, index)
        note(model._get_tensor_details, index, 0)
    for index in (0, 3, 99):  # An input that has no memory yet, a constant, and nothing.
        note(model.get_tensor, index)
    note(model.set_tensor, 0, X)

    for index, shape in ((3, [2]), (99, [2]), (0, [[2, 3]]), (0, [-1, 3])):
        note(model.resize_tensor_input, index, shape)
    note(model.resize_tensor_input, 0, [2, 4], strict=True)
    for index in (0, 1, 4):  # Many programs resize the output too.
        note(model.resize_tensor_input, index, [4, 3])
    note(model.get_output_details)
    note(model.allocate_tensors)
    for value in (X, X.repeat(2, 0).astype("int32"), X.repeat(2, 0)):
        note(model.set_tensor, 0, value)
    note(model.tensor, 1)()[...] = 7
    note(model.invoke)
    note(model.get_tensor, 4)
    note(model.reset_all_variables)

    note(model.get_signature_runner)
    note(model.get_signature_runner, "absent")
    runner = note(model.get_signature_runner, "subtract")
    note(runner, y=X, z=3 * X)
    note(runner, y=X)
    note(runner, y=X, z=X.T.copy())
    note(runner.get_input_details)
    note(model.get_signature_runner("negate").get_output_details)

    g = Graph()
    gather = g.build(g.op("GATHER", [g.parameter((3,), "string"), g.ints(2, 0)], (2,)))
    model = lite.Interpreter(model_content=gather)
    note(model.set_tensor, 0, WORDS.astype(str))
    note(model.get_tensor, 0)
    model.allocate_tensors()
    model.invoke()
    note(model.get_tensor, 2)


def transcripts(module, script, *arguments):
    notes = Transcript(), Transcript()
    for package, note in zip(("keel.litert", "ai_edge_litert"), notes, strict=True):
        script(importlib.import_module(f"{package}.{module}"), note, *arguments)
    assert len(notes[0].entries) == len(notes[1].entries)
    assert [
        pair for pair in zip(*(n.entries for n in notes), strict=True) if pair[0] != pair[1]
    ] == []
    return notes[1]


def methods_of(*classes):
    return {
        f"{kind.__name__}.{name}"
        for kind in classes
        for name, _ in inspect.getmembers(kind, inspect.isroutine)
        if not name.startswith("_")
    }


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.tflite").write_bytes(two_signatures())
    return tmp_path / "model.tflite"


def test_every_method_of_compiled_model(path):
    from ai_edge_litert.compiled_model import CompiledModel, Environment, Options, TensorBuffer

    called = transcripts("compiled_model", compiled_model_script, path).called
    assert methods_of(CompiledModel, Environment, Options, TensorBuffer) - called == set()


def test_every_method_of_interpreter(path):
    from ai_edge_litert.interpreter import Interpreter, SignatureRunner

    called = transcripts("interpreter", interpreter_script, path).called
    assert methods_of(Interpreter, SignatureRunner) - called == set()


def test_an_lstm_s_state_can_be_read_set_and_given_another_batch(corpus):
    lstm = corpus["mnist_lstm_f32"]
    batch = np.concatenate([lstm.inputs()[0], lstm.inputs()[0][:, ::-1]])

    def script(package):
        model = importlib.import_module(f"{package}.interpreter").Interpreter(str(lstm.path))
        states = model._get_op_details(0)["inputs"][18:20]
        output = model.get_output_details()[0]["index"]

        def step():
            model.set_tensor(0, batch)
            model.invoke()
            return [model.get_tensor(index) for index in (output, *states)]

        model.resize_tensor_input(0, batch.shape)
        with pytest.raises(RuntimeError):
            model.allocate_tensors()
        for state in states:
            model.resize_tensor_input(state, [2, 20])
        model.allocate_tensors()
        results = step() + step()
        model.reset_all_variables()
        results += step()
        model.set_tensor(states[1], np.full((2, 20), 0.5, np.float32))
        return results + step()

    for ours, theirs in zip(script("keel.litert"), script("ai_edge_litert"), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4, strict=True)


def test_constants_of_a_real_model(corpus):
    path = str(corpus["kws_int8"].path)
    constants = [i for i in range(keel.Model(path).subgraphs[0].tensor_count)
                 if keel.Model(path).tensor(i).is_constant]  # fmt: skip
    assert len(constants) > 10

    def script(lite, note):
        model = lite.Interpreter(path)
        for index in constants:
            note(model.get_tensor, index)

    transcripts("interpreter", script)


PLUGIN = """
#include <string.h>
void* tflite_plugin_create_delegate(char** keys, char** values, size_t count, void (*say)(char*)) {
  if (count == 1 && !strcmp(keys[0], "device") && !strcmp(values[0], "7")) return keys;
  say("no such device");
  return 0;
}
void tflite_plugin_destroy_delegate(void* delegate) {}
"""


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # LiteRT's __del__
def test_load_delegate(path, tmp_path):
    plugin = str(tmp_path / "plugin.so")
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", plugin], input=PLUGIN, text=True, check=True)

    def script(lite, note):
        for arguments in (["libabsent.so"], ["libm.so.6"], [plugin], [plugin, {"device": 7}]):
            note(lite.load_delegate, *arguments)

    transcripts("interpreter", script)
    from keel.litert import Interpreter, load_delegate

    with pytest.raises(ValueError, match="no such device"):
        load_delegate(plugin)
    with pytest.warns(RuntimeWarning, match="on the CPU"):
        model = Interpreter(path, experimental_delegates=[load_delegate(plugin, {"device": 7})])
    np.testing.assert_array_equal(model.get_signature_runner("subtract")(y=X, z=-X)["p"], 2 * X)


def is_own(value):
    return getattr(value, "__module__", "").startswith("ai_edge_litert")


def outline(value):
    """What a caller relies on: the parameters of a function, or the value of a constant."""
    if isinstance(value, enum.Enum):
        return value.value
    if inspect.isroutine(value) or (inspect.isclass(value) and not issubclass(value, enum.Enum)):
        parameters = inspect.signature(value).parameters.values()
        return [(each.name, each.kind, plain(each.default)) for each in parameters]
    return None


def differences(theirs, ours):
    """The names in a module of the wheel that Keel lacks, or that take other arguments."""
    for name, value in vars(theirs).items():
        if name.startswith("_") or inspect.ismodule(value) or not is_own(value):
            continue
        twin = getattr(ours, name, None)
        if twin is None or outline(twin) != outline(value):
            yield name if twin is None else f"{name}.__init__"
        if twin is None or not inspect.isclass(value):
            continue
        if dataclasses.is_dataclass(value):
            twin = twin()  # Keel may keep as an attribute what LiteRT has as a property.
        for member in getattr(value, "__members__", None) or dir(value):
            if member.startswith("_"):
                continue
            if not hasattr(twin, member) or outline(getattr(value, member)) not in (
                None,
                outline(getattr(twin, member)),
            ):
                yield f"{name}.{member}"


def test_each_public_name_of_the_wheel_is_offered_or_listed_as_absent():
    found = set()
    for module in pkgutil.iter_modules(ai_edge_litert.__path__):
        name = module.name
        if name.startswith(("_", "lib")) or name.endswith("_pb2"):
            continue
        if importlib.util.find_spec(f"keel.litert.{name}") is None:
            found.add(name)
            continue
        theirs = importlib.import_module(f"ai_edge_litert.{name}")
        found.update(differences(theirs, importlib.import_module(f"keel.litert.{name}")))
    page = (ROOT / "docs/migrating.md").read_text()
    section = page.split("### What is absent\n")[1].split("\n#")[0]
    listed = {name for row in re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
              for name in re.findall(r"`([\w.]+)`", row)}  # fmt: skip
    assert found == listed

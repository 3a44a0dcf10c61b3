"""Well-formed inputs for each fuzz target to start from. All are generated.

Usage: seeds.py TARGET FOLDER    writes the seeds, and prints the name of the target's program
       seeds.py                  lists the targets
"""

import io
import itertools
import json
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import flatbuffers
import numpy as np

import keel
from conformance.harness import all_grids
from conformance.random_graphs.generator import generate
from support import containers, graphs, torch_like
from support.builder import Graph, serialize
from support.encoding import to_bytes
from support.tiny_decoder import TinyDecoder

BAD_MODELS = Path(__file__).parents[1] / "data" / "bad-models"
LARGEST = 48 << 10  # Larger files slow the fuzzer and reach nothing more.


def with_inputs(graph, outputs, choice):
    """The target takes input data from unused buffers, and options from the description."""
    model = graph.model(outputs)
    for x in graph.inputs:
        if x.data is not None and x.data.dtype.kind != "O":
            x.table.buffer = graph._buffer(to_bytes(x.data))
    model.description = chr(8 + choice % 8)
    return serialize(model)


@cache
def models(effort):
    cases = (case for grid in all_grids() for case in itertools.islice(grid.cases(), effort))
    made = [with_inputs(g, case.outputs, i) for i, (_, g, case) in enumerate(cases)]
    made += [generate(seed).content for seed in range(60 * effort)]
    made += [
        graphs.make("chain", size=6)[0],
        graphs.make("bilstm", size=98, hidden=4, features=4)[0],
        graphs.make("ping_pong", size=6)[0],
        graphs.make("wide", size=4)[0],
    ]
    made += [path.read_bytes() for path in sorted(BAD_MODELS.iterdir())]
    return [content for content in made if len(content) <= LARGEST]


def container_files(_):
    """Most have so small a model that their headers get a good share of the changes."""
    g = Graph()
    small = g.model(g.op("ADD", [g.parameter((2,)), g.const([1.0, 2.0])]))
    whole = serialize(small)
    apart, weights = containers.with_external_weights(small, "tflite_weights")
    metadata = containers.llm_metadata([1], ["end", [2, 300]], "{{ x }}", [("a", "b")] * 3)
    decoder, message = containers.DECODER, containers.message
    yield containers.litertlm(
        [(containers.METADATA, None, metadata), (containers.WEIGHTS, decoder, weights),
         (containers.MODEL, decoder, apart)], alignment=4,
    )  # fmt: skip
    parameters = message((4, 1), (5, "end"), (17, message((1, message((2, "a"), (3, "b"))))))
    yield containers.task({decoder.upper(): whole, "METADATA": parameters})
    yield containers.task({"in.task": containers.task({"m": apart}), "tflite_weights": weights})
    tiny = {"capacity": 16, "vocabulary": 5, "prefills": (4,), "layers": 1}
    yield TinyDecoder(**tiny, has_range=True).litertlm()
    yield TinyDecoder(**tiny, mask="bool", has_embedder=True, has_recurrence=True).litertlm()


def conversations(_):
    generator = keel.Generator(keel.Model(BAD_MODELS.with_name("formats") / "decoder.litertlm"))
    for tokens in ([], [1], [1, 2, 3]):
        generator.set_tokens(tokens)
        yield generator.save()
        if tokens:
            generator.logits()
            yield generator.save()


def cache_files(_):
    for layers in (1, 2, 4):
        g = graphs.FloatGraph(layers)
        x = g.input(g.random((2, 8)))
        for _ in range(layers):
            x = g.linear(x, 8)
        with tempfile.TemporaryDirectory() as folder:
            keel.Runner(keel.Model(g.build(x), cache_dir=folder), threads=1).run(g.feeds)
            yield from (path.read_bytes() for path in Path(folder).glob("*.weights"))


def verdicts(_):
    yield b"keel-verdict 1\n0 0 -1 0 1200000 3400 5600 1048576 0 0\n"
    yield b"keel-verdict 1\n2 3 -1 11 0 0 0 0 10 9\nit crashedlast line"


def tuning_records(_):
    shape = b"FULLY_CONNECTED(float32[2,8], const float32[8,8]) -> float32[2,8]"
    yield b"keel tuning 1\n1\t%s\tbackend=keel,tile=3,block=64\n2\tx\tthreads=1\n" % shape
    yield b"\xef\xbb\xbfkeel tuning 1\r\n1\ta\twinograd=4x4, depth = 512,band=2\r\n"
    yield b"keel trials 1\n1\ta\ttile=2\tbegun\n1\ta\ttile=2\t1250\n1\ta\tband=1\twithdrawn\n1\ta"


def precision_records(_):
    for path in (BAD_MODELS.with_name("formats") / "precision-1").iterdir():
        yield path.read_bytes()
    yield b"keel precision 1\r\n0\t4\tdynamic-int8\t0000\t3f80\r\n0\t1\tdynamic-int8\r\nend"


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def npy_files(_):
    for dtype in ("<f4", ">f8", "<f2", "i1", ">u2", "<i8", "?", ">c8", "S3", "<U2", ">U1"):
        for shape, order in (((), "C"), ((0, 2), "C"), ((2, 3, 2), "F")):
            array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype, order=order)
            yield saved(np.save, array)
    yield saved(np.save, np.zeros(3, "V2"))
    yield saved(lambda file, x: np.lib.format.write_array(file, x, (2, 0)), np.ones(2))


def npz_files(_):
    for save in (np.savez, np.savez_compressed):
        yield saved(save, np.arange(6.0))
        yield saved(save, x=np.zeros((20, 3), "int8"), input_1=np.array(["a", "bc"]))


def metadata_buffer():
    """Normalization, audio properties and a label file, laid out as in metadata.fbs."""
    b = flatbuffers.Builder()

    def table(offsets, numbers=()):
        b.StartObject(7)
        for slot, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in numbers:
            b.PrependUint32Slot(slot, number, 0)  # Its first byte also serves a field of one.
        return b.EndObject()

    def list_of(offset):
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    floats = b.CreateNumpyVector(np.float32([127.5, 1, 2]))
    units = list_of(table({1: table({0: floats, 1: floats})}, [(0, 1)]))
    content = table({1: table({}, [(0, 16000), (1, 2)])}, [(0, 4)])
    files = list_of(table({0: b.CreateString("labels.txt")}, [(2, 2)]))
    tensors = list_of(table({3: content, 4: units, 6: files}))
    b.Finish(table({3: list_of(table({2: tensors, 3: tensors}))}), file_identifier=b"M001")
    return bytes(b.Output())


def models_with_metadata(_):
    for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        g = Graph()
        g.metadata["TFLITE_METADATA"] = metadata_buffer()
        file = io.BytesIO(g.build(g.parameter((1, 3))))
        with zipfile.ZipFile(file, "a") as bundle:
            bundle.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\nfox\n", compression)
        yield file.getvalue()


def lists(_):
    yield b"a.jpg,cat\nb.png,4\n"
    yield b'\xef\xbb\xbfMy set\r\nfile;label;reference\r\n"a;b.wav";"Tinca tinca";out\\a.npz\r\n'
    yield b"dog\tx.npy\ty.npy\nn01440764\tz.bin\tw.npy\n"
    yield b"a.bmp 1.0\n\nb.npz 0"


def label_files(_):
    yield b"cat\ndog\nn01440764 tench, Tinca tinca\n"
    yield b"\xef\xbb\xbf1: cat\r\n2: caf\xc3\xa9\r\n3: 30 km/h\r\n"
    yield b'"a ""b""";0;;\rc;1.0\rd;2'
    yield b'index,mid,display_name\n0,/m/a,Speech\n1,/m/b,"Child, kid"\n2,/m/c,Song\n'


def coco_files(_):
    images = [{"id": 1, "file_name": "a.jpg", "width": 40, "height": 30},
              {"id": "b", "file_name": "x\\b.png"}]  # fmt: skip
    box = {"image_id": 1, "category_id": 7, "bbox": [1, 2.5, 10, 20]}
    crowd = box | {"image_id": "b", "iscrowd": 1, "area": "50", "segmentation": {"counts": [1, 2]}}
    pose = box | {"keypoints": [3, 4, 2, 0, 0, 0], "num_keypoints": 1}
    for annotations in ([], [box, crowd], [pose]):
        lists = {"annotations": annotations, "images": images}
        yield json.dumps(lists | {"categories": [{"id": 7.0, "name": "caf\u00e9"}]}).encode()


def yolo_label_files(_):
    yield b"0 0.5 0.5 0.2 0.1\n12\t.25\t1e-1\t0.5\t0.125\n"
    yield b"\xef\xbb\xbf1.0,0.5,0.5,0.2,0.1\r\n\r\n2 0.1 0.1 0.9 0.1 0.5 0.8 # a triangle"
    yield b"0 0.5 0.5 0.2 0.1 0.4 0.5 2 0 0 0\n0 0.5 0.5 0.2 0.1 0.4 0.5 0.6 0.5\n"


def yolo_descriptions(_):
    yield b"nc: 2\nnames: ['cat', \"caf\\xE9\",\n  'it''s', dog]  # four\n"
    yield b"names:\r\n  0: cat\r\n  # none\r\n  3: hot dog\r\nval: images\r\n"
    yield b"names:\n- cat\n- 'a: b'\n"
    yield b"""{'task': 'detect', 'names': {0: 'cat', 1: "\\u732b"}}"""


def evaluations(_):
    return (path.read_bytes() for path in sorted(BAD_MODELS.parent.glob("formats/evaluation-*")))


def profiles(_):
    yield (BAD_MODELS.parent / "formats" / "profile-1.json").read_bytes()
    g = torch_like.encoder(blocks=2, width=8, length=4)
    model = keel.Model(g.build())
    runner, recording = keel.Runner(model, threads=1), keel.Recording(model, device_name="a phone")
    runner.run(g.feeds, profile=True)
    recording.add(runner)
    with tempfile.TemporaryDirectory() as folder:
        recording.save(Path(folder, "saved.json"))
        yield Path(folder, "saved.json").read_bytes()


# Each target's program, and its seeds as a function of how many are wanted.
TARGETS = {
    "model-bytes": ("library", models),
    "model-structure": ("library", models),
    "container": ("library", container_files),
    "conversation": ("library", conversations),
    "cache-file": ("library", cache_files),
    "journal": ("library", verdicts),
    "tuning": ("library", tuning_records),
    "precision": ("library", precision_records),
    "npy": ("program", npy_files),
    "npz": ("program", npz_files),
    "metadata": ("program", models_with_metadata),
    "list": ("program", lists),
    "labels": ("program", label_files),
    "annotations": ("program", coco_files),
    "yolo-labels": ("program", yolo_label_files),
    "yolo-names": ("program", yolo_descriptions),
    "evaluation": ("program", evaluations),
    "profile": ("program", profiles),
}


def write_seeds(target, folder, effort):
    """Returns the name of the target's program."""
    program, make = TARGETS[target]
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(make(effort)):
        (folder / f"seed-{number}").write_bytes(content)
    return f"keel_fuzz_{program}"


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*TARGETS)
    else:
        print(write_seeds(sys.argv[1], Path(sys.argv[2]), effort=8))

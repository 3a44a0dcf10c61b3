"""`bench` and `profile` update a model's KV caches in place, as its users do."""

import numpy as np
import pytest

from support import decoder_blocks as blocks
from support.builder import Graph

SHAPE = (4, 1024, 64)
BYTES = 4 * np.prod(SHAPE)


def write_row(g, cache, row):
    return g.op("DYNAMIC_UPDATE_SLICE", [cache, row, g.ints(0, 9, 0)], SHAPE)


def model(*, is_composite=False, output_name="cache", is_read_too=False):
    g = Graph()
    cache, row = g.parameter(SHAPE), g.parameter((4, 1, 64))
    if is_composite:
        outputs = {output_name: blocks.composite(g, "odml.cache_update", write_row, cache, row)}
    else:
        outputs = {output_name: write_row(g, cache, row)}
    if is_read_too:
        outputs["sum"] = g.op("SUM", [cache, g.ints(1)])
    g.signature("decode", {"cache": cache, "row": row}, outputs)
    return g.build(outputs.values())


@pytest.mark.parametrize("command", [["bench"], ["profile", "--quick"]])
@pytest.mark.parametrize(
    ("spelling", "is_bound"),
    [({"output_name": "next"}, True), ({"is_composite": True}, True),
     ({"is_composite": True, "output_name": "next"}, False), ({"is_read_too": True}, False)],
)  # fmt: skip
def test_the_runner_takes_no_copy_of_a_cache(keel_json, save, command, spelling, is_bound):
    path = save("decode.tflite", model(**spelling))
    report = keel_json(*command, path, "--signature", "decode", "--runs", "2")
    # Planning reserves memory for the output before that is bound, but nothing touches it.
    assert report["memory"]["tensor_bytes"] // BYTES == (1 if is_bound else 2)


def test_the_outputs_are_those_of_one_run(run_keel, save, tmp_path):
    cache, row = np.ones(SHAPE, np.float32), np.zeros((4, 1, 64), np.float32)
    inputs = ["-i", save("cache.npy", cache), "-i", save("row.npy", row)]
    output = tmp_path / "outputs.bin"
    run_keel(
        "bench", save("m.tflite", model()), *inputs, "--runs", "3", "--output_filepath", output
    )
    cache[:, 9:10] = row
    np.testing.assert_array_equal(np.fromfile(output, np.float32), cache.ravel())

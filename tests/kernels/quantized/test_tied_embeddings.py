"""A table that a lookup and a layer share is held once."""

import numpy as np
import pytest

import keel
from support.builder import Blocks, Graph, Quant, serialize
from support.cpu import OWN_KERNELS
from support.quantized_layers import image
from support.running import kernels, on_and_off, profiled, runner_for

# The last panel of the packed table is not full.
WORDS, WIDTH = 203, 192
TOKENS = np.array([0, 202, 17, 17, 64, 199, 31], "int32")
# The type of the table, its block size, and the type of the blocks' scales.
TABLES = {
    "int8": ("int8", 0, None),
    "int4 by channel": ("int4", 0, None),
    "int4 in blocks of 32": ("int4", 32, "float16"),
    "int4 in blocks of 64": ("int4", 64, "float32"),
    "int2 in blocks of 32": ("int2", 32, "bfloat16"),
}


def table(g, kind, zero_point=None):
    """The same in any graph."""
    dtype, block, scale_type = TABLES[kind]
    source = Graph()
    if block:
        scales = source.random((WORDS, WIDTH // block), scale_type, 0.01, 0.02)
        quant = Blocks((1, block), scales, zero_point)
    else:
        quant = Quant(source.random((WORDS,), low=0.01, high=0.02).tolist())
    return g.const(source.random((WORDS, WIDTH), dtype), quant=quant)


def look_up(g, words, tokens=TOKENS):
    return g.op("EMBEDDING_LOOKUP", [g.input(tokens), words], (len(tokens), WIDTH), "float32")


def tied(kind, **details):
    g = Graph()
    words = table(g, kind, **details)
    embedded = look_up(g, words)
    scores = g.op("FULLY_CONNECTED", [image(g, (7, WIDTH), "float32"), words])
    return g.build([embedded, scores]), g.feeds


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", TABLES)
def test_the_packed_copy_gives_the_rows_of_the_file(kind, threads):
    content, feeds = tied(kind)
    on, off = on_and_off(content, feeds, "tied-embeddings", threads=threads)
    assert "tied_lookup" not in kernels(off)
    # Some layouts of bytes cannot be read back.
    assert "tied_lookup" in kernels(on) or kind == "int8"
    expected = runner_for(content, kernels="reference").run(feeds)[0]
    np.testing.assert_array_equal(runner_for(content, threads=threads).run(feeds)[0], expected)


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("order", [("embed", "score"), ("score", "embed")])
def test_signatures_share_one_copy(kind, order):
    g = Graph()
    graphs = {"embed": g, "score": g.subgraph()}
    tables = [table(graph, kind) for graph in graphs.values()]
    tables[1].table.buffer = tables[0].table.buffer
    g.returns(look_up(g, tables[0])).signature("embed")
    score = graphs["score"]
    hidden = score.input(score.random((8, WIDTH)))
    score.returns(score.op("FULLY_CONNECTED", [hidden, tables[1]])).signature("score")
    content = serialize(g.model())

    def weight_bytes(keys):
        model = keel.Model(content)
        runners = [keel.Runner(model, signature=key, kernels=OWN_KERNELS) for key in keys]
        for key, runner in zip(keys, runners, strict=True):
            runner.run(graphs[key].feeds)
        return runners[-1].memory().weight_bytes

    assert weight_bytes(order) == weight_bytes(["score"]) > 0
    assert weight_bytes(["embed"]) == weight_bytes(["score"]) or kind == "int8"


def test_a_table_without_a_layer_is_not_packed():
    g = Graph()
    runner = runner_for(g.build(look_up(g, table(g, "int4 in blocks of 32"))))
    runner.run(g.feeds)
    assert runner.memory().weight_bytes == 0


def test_a_table_that_xnnpack_multiplies_by_is_read_in_the_file():
    _, profile = profiled(*tied("int4 by channel"), kernels="xnnpack")
    assert "tied_lookup" not in kernels(profile)


def test_a_table_with_zero_points_is_read_in_the_file():
    content, feeds = tied("int4 in blocks of 32", zero_point=np.full((1, 1), 2, "int32"))
    on, _ = on_and_off(content, feeds, "tied-embeddings")
    assert "tied_lookup" not in kernels(on)


@pytest.mark.parametrize("token", [-1, WORDS])
def test_a_token_outside_the_table_is_an_error(token):
    content, (_, hidden) = tied("int4 in blocks of 32")
    with pytest.raises(keel.Error, match=f"EMBEDDING_LOOKUP.*{token}"):
        runner_for(content).run([np.full_like(TOKENS, token), hidden])

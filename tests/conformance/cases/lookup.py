import numpy as np

from conformance.harness import EXACT, grid
from support.encoding import as_array
from support.moved import SIZES, data

COLUMNS = {"int64": [7, -1, 2**40, 0], "string": ["seven", "", "a much longer key than most", "0"]}
STRANGERS = {"int64": 8, "string": "eight"}


@grid(
    "HASHTABLE",
    "HASHTABLE_IMPORT",
    "HASHTABLE_FIND",
    "HASHTABLE_SIZE",
    tolerance=EXACT,
    types=[("int64", "string"), ("string", "int64")],
    rows=[(0, 1, 2, 3), (2, 0, 2)],
    shape=[(5,), (2, 4)],
)
def tables(g, op, types, rows, shape):
    key, value = types
    table = g.op("HASHTABLE", [], (1,), "resource", table_id=3, key_dtype=key, value_dtype=value)
    keys, values = as_array(COLUMNS[key], key)[list(rows)], COLUMNS[value][: len(rows)]
    g.op("HASHTABLE_IMPORT", [table, g.const(keys), g.const(values, value)], outputs=[])
    wanted = g.input(g.rng.choice(as_array([*COLUMNS[key], STRANGERS[key]], key), shape))
    default = g.const([STRANGERS[value]], value)
    return [
        g.op("HASHTABLE_FIND", [table, wanted, default], dtype=value),
        g.op("HASHTABLE_SIZE", [table], dtype="int64"),
    ]


@grid("HASHTABLE_LOOKUP", tolerance=EXACT, dtype=[*SIZES, "string"], row=[(), (3,), (2, 2)])
def sorted_lookup(g, op, dtype, row):
    if dtype == "string" and row:
        return None
    values = g.input(g.random((4, *row), dtype))
    inputs = [g.input([9, -3, 4, 100, -50, 0]), g.ints(-3, 0, 9, 70), values]
    return g.op(op, inputs, outputs=[g.like(values), g.tensor(None, "uint8")])


@grid(
    "LSH_PROJECTION",
    tolerance=EXACT,
    kind=["SPARSE", "DENSE"],
    # With the four bytes of a seed, these lie on both sides of each size at which the hash changes.
    width=[1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300],
    weighted=[True, False],
)
def lsh_projection(g, op, kind, width, weighted):
    inputs = [data(g, (5, 8), "float32"), data(g, (3, width), "uint8")]
    if weighted:
        inputs.append(data(g, (3,), "float32"))
    return g.op(op, inputs, dtype="int32", type=kind)


@grid(
    "SKIP_GRAM",
    tolerance=EXACT,
    text={"one": "word", "many": "the quick\tbrown  fox\njumps over ", "two": "a b"},
    words=[1, 2, 3],
    skip=[0, 1, 9],
    shorter=[True, False],
)
def skip_gram(g, op, text, words, skip, shorter):
    x = g.input(np.array([text]), "string")
    return g.op(op, [x], ngram_size=words, max_skip_size=skip, include_all_ngrams=shorter)

import numpy as np

from conformance.harness import EXACT, Case, Tolerance, grid

SEEDS = [(1, 0), (0, 7), (-5, -9), (2**40 + 3, 87654321)]


@grid(
    "RANDOM_UNIFORM",
    "RANDOM_STANDARD_NORMAL",
    tolerance={"RANDOM_UNIFORM": EXACT, "RANDOM_STANDARD_NORMAL": Tolerance(absolute=2e-6)},
    seeds=SEEDS,
    shape=[(2,), (3, 2), (5, 4, 6)],
    runs=[1, 3],
)
def floats(g, op, seeds, shape, runs):
    y = g.op(op, [g.input(shape)], dtype="float32", seed=seeds[0], seed2=seeds[1])
    return Case(y, runs=runs)


@grid(
    "MULTINOMIAL",
    tolerance=EXACT,
    seeds=SEEDS,
    dtype=["int32", "int64"],
    samples=[1, 9],
    runs=[1, 2],
)
def multinomial(g, op, seeds, dtype, samples, runs):
    logits = g.random((3, 20))
    logits[:, ::3] = -np.inf
    inputs = [g.input(logits), g.const(samples)]
    return Case(g.op(op, inputs, dtype=dtype, seed=seeds[0], seed2=seeds[1]), runs=runs)


@grid(
    "STABLEHLO_RNG_BIT_GENERATOR",
    tolerance=EXACT,
    generator=[("DEFAULT", 2), ("PHILOX", 2), ("PHILOX", 3), ("THREEFRY", 2)],
    dtype=["int32", "uint32", "int64", "uint64"],
    shape=[(), (7,), (2, 8)],
)
def bits(g, op, generator, dtype, shape):
    state = g.input(g.random(generator[1], "uint64"))
    outputs = [g.like(state, state.shape), g.tensor(shape, dtype)]
    return g.op(op, [state], outputs=outputs, algorithm=generator[0])

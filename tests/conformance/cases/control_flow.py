"""Operators that call subgraphs, and resource variables."""

from conformance.harness import EXACT, Case, grid

TYPES = ["float32", "int32", "int64"]
SHAPES = [(), (1,), (5,), (2, 3), (2, 1, 3, 2)]


def small(g, shape, dtype):
    """Whole numbers, on which the arithmetic below is exact."""
    return g.random(shape, "int32", -9, 9).astype(dtype)


def combining(g, kind, shape, dtype):
    """A subgraph of two parameters and one operator."""
    callee = g.subgraph()
    operands = [callee.parameter(shape, dtype) for _ in range(2)]
    return callee.returns(callee.op(kind, operands, shape))


def operands(g, shape, dtype):
    return [g.input(small(g, shape, dtype)), g.const(small(g, shape, dtype))]


@grid("IF", tolerance=EXACT, dtype=TYPES, shape=SHAPES, truth=[True, False], constant=[False, True])
def branches(g, op, dtype, shape, truth, constant):
    return g.op(
        op,
        [g.operand(truth, constant=constant), *operands(g, shape, dtype)],
        shape,
        dtype,
        then_subgraph_index=combining(g, "ADD", shape, dtype),
        else_subgraph_index=combining(g, "MUL", shape, dtype),
    )


@grid("STABLEHLO_CASE", tolerance=EXACT, dtype=TYPES, shape=SHAPES, index=[0, 1, 2, 3, -1])
def cases(g, op, dtype, shape, index):
    """An index out of range takes the last branch."""
    callees = [combining(g, kind, shape, dtype) for kind in ("ADD", "MUL", "SUB")]
    inputs = [g.input(index), *operands(g, shape, dtype)]
    return g.op(op, inputs, shape, dtype, branch_subgraph_indices=callees)


@grid("STABLEHLO_COMPOSITE", tolerance=EXACT, dtype=TYPES, shape=SHAPES, kind=["SUB", "MAXIMUM"])
def decompositions(g, op, dtype, shape, kind):
    callee = combining(g, kind, shape, dtype)
    options = {"name": "test.unknown", "composite_attributes": b"\0\0\x01"}
    return g.op(
        op, operands(g, shape, dtype), shape, decomposition_subgraph_index=callee, **options
    )


@grid("WHILE", tolerance=EXACT, dtype=TYPES, shape=SHAPES[1:], turns=[0, 1, 2, 5],
      body=["accumulate", "swap", "grow"])  # fmt: skip
def loops(g, op, dtype, shape, turns, body):
    def parameters(graph):
        return [graph.parameter((), "int32"), *(graph.parameter(shape, dtype) for _ in range(2))]

    condition, step = g.subgraph(), g.subgraph()
    left = parameters(condition)[0]
    condition.returns(condition.op("GREATER", [left, condition.const(0)], (), "bool"))
    left, a, b = parameters(step)
    if body == "accumulate":
        a = step.op("ADD", [a, b], shape)
    elif body == "swap":
        a, b = step.op("SUB", [b, a], shape), step.op("ADD", [a, a], shape)
    else:
        a = step.op("CONCATENATION", [a, b], axis=0)
    step.returns([step.op("SUB", [left, step.const(1)], ()), a, b])
    inputs = [g.input(turns), *(g.input(small(g, shape, dtype)) for _ in range(2))]
    outputs = [g.like(x, x.shape) for x in inputs]
    return g.op(
        op, inputs, outputs=outputs, cond_subgraph_index=condition, body_subgraph_index=step
    )


@grid("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", tolerance=EXACT, dtype=TYPES,
      shape=SHAPES, runs=[1, 3])  # fmt: skip
def variables(g, op, dtype, shape, runs):
    """Two variables are set once. Each run adds the input and the second to the first."""

    def handle(graph, name):
        return graph.op("VAR_HANDLE", [], (), "resource", container="", shared_name=name)

    setup = g.subgraph()
    for name in ("first", "second"):
        value = setup.const(small(g, shape, dtype))
        setup.op("ASSIGN_VARIABLE", [handle(setup, name), value], outputs=[])
    g.op("CALL_ONCE", [], outputs=[], init_subgraph_index=setup)
    first, second = handle(g, "first"), handle(g, "second")
    before, step = (g.op("READ_VARIABLE", [x], shape, dtype) for x in (first, second))
    after = g.op(
        "ADD", [g.op("ADD", [before, g.input(small(g, shape, dtype))], shape), step], shape
    )
    g.op("ASSIGN_VARIABLE", [first, after], outputs=[])
    return Case([before, g.op("READ_VARIABLE", [first], shape, dtype)], runs=runs)

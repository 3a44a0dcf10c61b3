"""Non-maximum suppression and the detection post-process."""

from conformance.harness import Case, Tolerance, grid
from conformance.operands import operand
from support.tolerance import assert_close

CLOSE = Tolerance(absolute=1e-6, relative=1e-5)


@grid(
    "NON_MAX_SUPPRESSION_V4",
    "NON_MAX_SUPPRESSION_V5",
    tolerance=CLOSE,
    count=[1, 9, 200],
    most=[1, 6, 40],
    overlap=[0.1, 0.5, 1.0],
    floor=[0.0, 0.6],
    sigma=[0.0, 0.3],
)
def suppression(g, op, count, most, overlap, floor, sigma):
    soft = op.endswith("5")
    if sigma and not soft:
        return None
    boxes, scores = (operand(g, "float32", shape, 0, 1) for shape in [(count, 4), (count,)])
    limits = [g.input(overlap), g.const(floor), *[g.const(sigma)] * soft]
    outputs = [g.tensor(dtype=t) for t in ["int32", *["float32"] * soft, "int32"]]
    return g.op(op, [boxes, scores, g.operand(most, constant=count > 1), *limits], outputs=outputs)


@grid(
    "TFLite_Detection_PostProcess",
    tolerance=CLOSE,
    kind=["float32", "quint8"],
    boxes=[(1, 4), (40, 4), (300, 6)],
    classes=[(1, 0), (3, 1), (37, 1)],
    mode=["best", "two-best", "per-class"],
    limits=[(3, 0.0, 0.5), (20, 0.7, 0.2), (10, 0.3, 0.9)],
)
def post_process(g, op, kind, boxes, classes, mode, limits):
    (count, code_size), (labels, background), (most, floor, overlap) = boxes, classes, limits
    each = 2 if mode == "two-best" else 1
    if each > labels or (each > 1 and kind != "float32"):  # LiteRT orders equal classes anyhow.
        return None
    inputs = [
        operand(g, kind, (1, count, code_size), -2, 2),
        operand(g, kind, (1, count, labels + background), 0, 1),
        operand(g, kind, (count, 4), 0.1, 0.9, constant=True),
    ]
    outputs = g.op(
        op,
        inputs,
        outputs=[g.tensor() for _ in range(4)],
        num_classes=labels,
        max_detections=most,
        max_classes_per_detection=each,
        detections_per_class=4,
        use_regular_nms=mode == "per-class",
        nms_score_threshold=floor,
        nms_iou_threshold=overlap,
        y_scale=10.0,
        x_scale=8.0,
        h_scale=5.0,
        w_scale=4.0,
    )

    def check(got, expected):
        for array in expected[:3]:  # LiteRT leaves the unused rows as they were.
            array[:, int(expected[3][0]) * each :] = 0
        assert_close(got, expected, CLOSE)

    return Case(outputs, check=check)

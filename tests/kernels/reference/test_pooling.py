import numpy as np
import pytest

import keel
from conformance.cases.pooling import POOLS, pool_options
from conformance.windows import gather_windows
from support.builder import Graph
from support.tolerance import Tolerance, assert_close


@pytest.mark.parametrize("kernels", ["auto", "xnnpack", "reference"])
@pytest.mark.parametrize("op", POOLS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("channels", [3, 19])
def test_special_values_follow_ieee(kernels, op, value, channels):
    g = Graph()
    x = g.input(g.random((1, 4, 4, channels)))
    x.data[0, :2, :2, 0] = x.data[0, 2, 3, -1] = x.data[0, 0, 2, 1] = value
    content = g.build(g.op(op, [x], **pool_options((None, (2, 2), (2, 2)), "VALID")))
    expected = POOLS[op](gather_windows(x.data, (2, 2), (2, 2), "VALID").filled())
    got = keel.Runner(keel.Model(content), kernels=kernels).run(g.feeds)
    assert_close(got, [expected.astype("float32")], Tolerance(absolute=1e-6))

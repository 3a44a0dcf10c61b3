"""Includes point one way. The linker holds that between the top folders, and this within them."""

import re

from support.corpus import ROOT

# Each may include itself and those before it. A file belongs to the longest start that it has.
LAYERS = [
    ["keel/"],
    ["weights/base/"],
    ["weights/"],
    ["subgraph_builder/graph/"],
    [
        f"subgraph_builder/tflite/{name}"
        for name in ("schema", "identify", "model_file", "read_budget", "file_operator.h")
    ],
    ["subgraph_builder/ops/"],
    ["subgraph_builder/tflite/"],
    ["subgraph_builder/passes/"],
    ["subgraph_builder/stage/", "subgraph_builder/xnnpack/"],
    ["src/codegen/"],
    ["src/kernels/"],
    ["src/tuning/"],
    ["src/profile/"],
    ["src/runtime/"],
    ["src/fallback/"],
    ["src/api/"],
]
CLIENTS = ("src/cli/", "src/python/", "src/tflite_c/")


def layer_of(path):
    starts = [(len(s), i) for i, layer in enumerate(LAYERS) for s in layer if path.startswith(s)]
    return max(starts)[1]


def includes():
    for folder in ("weights", "subgraph_builder", "src"):
        for file in (ROOT / folder).rglob("*.[ch]*"):
            pattern = r'^#include "((?:keel|weights|subgraph_builder|src)/.*)"'
            for included in re.findall(pattern, file.read_text(errors="replace"), re.MULTILINE):
                yield str(file.relative_to(ROOT)), included


def test_the_library():
    own = [pair for pair in includes() if not pair[0].startswith(CLIENTS)]
    assert len(own) > 500
    assert [(file, other) for file, other in own if layer_of(other) > layer_of(file)] == []


def test_its_clients_use_the_public_api_alone():
    for client in CLIENTS:
        others = {other for file, other in includes() if file.startswith(client)}
        assert {other.split("/")[0] for other in others if not other.startswith(client)} == {"keel"}

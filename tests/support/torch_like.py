"""A small BERT whose tensors are named as PyTorch's converter names them."""

import numpy as np

from support.builder import Graph

BERT = "transformers.models.bert.modeling_bert"
MODEL = f"export.Wrapper/{BERT}.BertForTokenClassification_model"
LINEAR = "torch.nn.modules.linear.Linear"


def encoder(blocks=12, width=32, length=32, used=None, wide_block=None):
    """Inputs are embeddings and a mask of `used` ones. `wide_block` has a wide feed-forward."""
    g = Graph(seed=1)
    rows = (1, length, width)

    def op(name, kind, inputs, shape=rows, **options):
        named = g.tensor(shape, name=f"{name};{len(g.tensors)}")
        return g.op(kind, inputs, outputs=[named], **options)[0]

    def weights(x, outputs, **details):
        return g.const(g.random((outputs, x.shape[-1])) / x.shape[-1] ** 0.5, **details)

    def dense(name, x, outputs=width):
        inputs = [x, weights(x, outputs), None]
        return op(name, "FULLY_CONNECTED", inputs, (1, length, outputs), keep_num_dims=True)

    x = g.input(g.random(rows), name="embeddings")
    mask = g.input([np.arange(length) < (used or length)], "int32", name="mask")
    before = bert = f"{MODEL}/{BERT}.BertModel_bert"
    hidden = op(bert, "SUB", [g.const(1.0), op(bert, "CAST", [mask], (1, length))], (1, length))
    bias = op(bert, "MUL", [hidden, g.const(-1e9)], (1, length))
    bias = op(bert, "RESHAPE", [bias, g.ints(1, 1, length)], (1, 1, length))
    for index in range(blocks):
        block = f"{bert}/{BERT}.BertEncoder_encoder/{BERT}.BertLayer_{index}"
        heads = f"{block}/{BERT}.BertAttention_attention/{BERT}.BertSelfAttention_self"
        # A name lists first what the converter folded into the layer from the block before.
        query, key, value = (
            dense(f"{before};;{heads}/{LINEAR}_{name}", x) for name in ("query", "key", "value")
        )
        square = (1, length, length)
        scores = op(heads, "BATCH_MATMUL", [query, key], square, adj_y=True)
        scores = op(heads, "SOFTMAX", [op(heads, "ADD", [scores, bias], square)], square, beta=1.0)
        x = op(heads, "ADD", [x, op(heads, "BATCH_MATMUL", [scores, value])])
        inner = f"{block}/{BERT}.BertIntermediate_intermediate"
        y = dense(f"{inner}/{LINEAR}_dense", x, width * (256 if index == wide_block else 4))
        y = op(inner, "TANH", [y], y.shape)
        before = f"{block}/{BERT}.BertOutput_output"
        x = op(before, "TANH", [op(before, "ADD", [x, dense(f"{before}/{LINEAR}_dense", y)])])
    head = [x, weights(x, 4, name=f"{MODEL}/{LINEAR}_classifier;"), None]
    logits = g.tensor((1, length, 4), name="serving_default_output_0_output")
    return g.returns(g.op("FULLY_CONNECTED", head, outputs=[logits], keep_num_dims=True))

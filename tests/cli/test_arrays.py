"""Inputs from .npy, .npz and raw files, and outputs as .npy."""

import io

import ml_dtypes
import numpy as np
import pytest

from support.builder import Graph, Quant

CODES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1", "c8", "c16"]


@pytest.mark.parametrize("code", CODES)
def test_any_order_and_endianness(echo, save, code):
    value = Graph().random((2, 1, 3, 4), np.dtype(code))
    for order, endianness in ("C<", "F>"):
        stored = value.astype(endianness + code, order=order)
        result, _ = echo(save("x.npy", stored), (1,) * 4, dtype=value.dtype)
        assert result.dtype == value.dtype
        np.testing.assert_array_equal(result, value)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5,)])
@pytest.mark.parametrize("version", [(1, 0), (3, 0)])
def test_shapes_and_versions(echo, save, shape, version):
    value, stream = Graph().random(shape), io.BytesIO()
    np.lib.format.write_array(stream, value, version)
    result, _ = echo(save("x.npy", stream.getvalue()), (1,) * len(shape))
    np.testing.assert_array_equal(result, value, strict=True)


@pytest.mark.parametrize("code", ["S9", "<U5", ">U5"])
def test_strings(echo, save, code):
    words = ["", "caf\u00e9", "\u732b\U0001f408"]
    encoded = [word.encode() for word in words]
    file = save("x.npy", np.array(encoded if code[0] == "S" else words, code))
    assert echo(file, (3,), dtype="string")[0].tolist() == encoded


@pytest.mark.parametrize("code", [0xD800, 0x110000, 0xFFFFFFFF])
def test_a_number_that_is_no_character_is_replaced(echo, save, code):
    file = save("x.npy", np.array([ord("a"), code], "<u4").view("<U2"))
    assert echo(file, (1,), dtype="string")[0].tolist() == ["a\ufffd".encode()]


def test_raw_bytes_are_never_taken_for_strings(echo, save):
    assert ".npy" in echo(save("x.bin", b"A" * 16), (1,), dtype="string", status=2)[1]


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_conversion_to_narrow_floats(echo, save, name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    scales = np.logspace(-9, 6, 500)
    value = np.append(Graph().random(500) * scales, [0, -0.0, np.inf, -np.inf, 1 + 2**-11])
    value = value.astype(np.float32)
    result, _ = echo(save("x.npy", value), (1,), "--convert", dtype=name)
    with np.errstate(over="ignore"):
        expected = value.astype(dtype)
    np.testing.assert_array_equal(result.view(dtype).astype(float), expected.astype(float))
    again, _ = echo(save("y.npy", result), (1,), dtype=name)
    assert again.tobytes() == result.tobytes()


def test_another_type_is_converted_only_on_request(echo, save):
    file = save("x.npy", np.array([0.26, -100, 3]))
    assert "float64" in echo(file, (3,), status=2)[1]
    result, said = echo(file, (3,), "--convert", dtype="int8", quant=Quant(0.1, 5))
    assert result.tolist() == [8, -128, 35] and "quantized" in said
    assert "0.26" in echo(file, (3,), "--convert", dtype="int32", status=2)[1]
    file = save("x.npy", np.uint64([2**53 + 1]))
    assert "2^53" in echo(file, (1,), "--convert", dtype="int64", status=2)[1]


def test_raw(echo, save):
    value = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(echo(save("x.dat", value.tobytes()), (2, 3))[0], value)
    file = save("x.bin", value.tobytes())
    assert echo(file, (1, 3), "--shape", "x=2x3")[0].shape == (2, 3)
    assert "24 bytes" in echo(file, (1, 3), status=2)[1]


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(run_keel, save, tmp_path, write):
    g = Graph()
    model = save("m.tflite", g.build([g.parameter((1,), name=name) for name in "ab"]))
    a, b = np.float32([1, 2]), np.float32([3])
    write(tmp_path / "named.npz", b=b, a=a, other=a)
    write(tmp_path / "ordered.npz", a, b)
    for name in ("named.npz", "ordered.npz"):
        run_keel("run", model, "-i", tmp_path / name, "-o", tmp_path)
        assert [np.load(tmp_path / f"output_{i}.npy").tolist() for i in (0, 1)] == [[1, 2], [3]]
    write(tmp_path / "wrong.npz", c=a, d=b)
    assert (
        "there are: c, d" in run_keel("run", model, "-i", tmp_path / "wrong.npz", status=2).stderr
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:40], "header"),
        (lambda data: b"", "empty"),
        (lambda data: b"1,2,3", "not really .npy"),
        (lambda data: data.replace(b"(2, 3), }       ", b"(99999999999,9)}"), "cut short"),
        (lambda data: data.replace(b"(2, 3)", b"(-2,3)"), "shape"),
        (lambda data: data.replace(b"'<f4'", b"'|O' "), "pickled"),
        (lambda data: data.replace(b"<f4", b"<M8"), "M8"),
        (lambda data: data.replace(b"shape", b"shope"), "header"),
    ],
)
def test_damaged_npy(echo, save, damage, words):
    data = save("x.npy", np.zeros((2, 3), np.float32)).read_bytes()
    assert words in echo(save("x.npy", damage(data)), (2, 3), status=2)[1]

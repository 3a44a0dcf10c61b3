"""Pictures and sounds become inputs as Pillow and numpy would make them."""

import struct
import wave

import numpy as np
import pytest
from PIL import Image, ImageOps

from support import litert
from support.builder import Quant

BILINEAR = Image.Resampling.BILINEAR
PIXELS = np.random.default_rng(0).integers(0, 256, (37, 53, 4), np.uint8)
PICTURE = Image.fromarray(PIXELS[..., :3])


@pytest.fixture
def png(tmp_path):
    PICTURE.save(tmp_path / "picture.png")
    return tmp_path / "picture.png"


def assert_within_a_step(result, expected):
    error = np.abs(result.astype(int).squeeze() - np.asarray(expected))
    assert error.max() <= 1 and error.mean() < 0.1


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("x.png", "RGB", {}),
        ("x.png", "RGBA", {}),
        ("x.png", "L", {}),
        ("x.png", "LA", {}),
        ("x.png", "P", {}),
        ("x.png", "1", {}),
        ("x.BMP", "RGB", {}),
        ("x.bmp", "P", {}),
        ("x.jpg", "RGB", {}),
        ("x.JPEG", "RGB", {"progressive": True, "subsampling": 0}),
        ("x.jpg", "L", {}),
        ("x.jpg", "CMYK", {}),
        ("png_in_disguise.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_formats(echo, tmp_path, name, mode, options):
    Image.fromarray(PIXELS).convert(mode).save(tmp_path / name, **options)
    with Image.open(tmp_path / name) as picture:
        for channels, target in ((3, "RGB"), (1, "L")):
            result, _ = echo(tmp_path / name, (1, 37, 53, channels), dtype="uint8")
            assert_within_a_step(result, picture.convert("RGBA").convert(target))


def test_sixteen_bits_keep_their_precision(echo, tmp_path):
    deep = np.arange(12, dtype=np.uint16).reshape(3, 4) * 5003
    Image.fromarray(deep).save(tmp_path / "x.png")
    result, _ = echo(tmp_path / "x.png", (1, 3, 4, 1), "--std", 255)
    np.testing.assert_allclose(result.squeeze(), deep / 65535, atol=1e-7)


@pytest.mark.parametrize("name", ["x.jpg", "x.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(echo, tmp_path, orientation, name):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURE.save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as picture:
        upright = np.asarray(ImageOps.exif_transpose(picture))
    assert_within_a_step(echo(tmp_path / name, upright.shape, dtype="uint8")[0], upright)


@pytest.mark.parametrize("size", [(16, 20), (90, 40)])
@pytest.mark.parametrize(
    ("flags", "resize"),
    [
        ("", lambda size: PICTURE.resize(size, BILINEAR)),
        ("--filter bicubic", lambda size: PICTURE.resize(size, Image.Resampling.BICUBIC)),
        ("--filter nearest", lambda size: PICTURE.resize(size, Image.Resampling.NEAREST)),
        ("--resize crop", lambda size: ImageOps.fit(PICTURE, size, BILINEAR)),
        ("--resize pad", lambda size: ImageOps.pad(PICTURE, size, BILINEAR)),
        ("--crop 0.5", lambda size: PICTURE.resize(size, BILINEAR, (13.25, 9.25, 39.75, 27.75))),
    ],
)
def test_resizing(echo, png, size, flags, resize):
    result, _ = echo(png, (1, size[1], size[0], 3), *flags.split(), dtype="uint8")
    assert_within_a_step(result, resize(size))


def test_what_is_assumed_is_said(echo, png):
    result, said = echo(png, (1, 37, 53, 3))
    np.testing.assert_allclose(result[0], PIXELS[..., :3] / 127.5 - 1, atol=1e-6)
    assert "(x - 127.5) / 127.5 (assumed" in said and "stretched to 53 x 37" in said
    result, said = echo(png, (1, 37, 53, 3), dtype="int8", quant=Quant(0.5))
    np.testing.assert_array_equal(result[0], PIXELS[..., :3].astype(int) - 128)
    assert "less 128 (assumed" in said


def test_layout_normalisation_and_quantization_from_flags(echo, png):
    flags = ["--bgr", "--mean", "1,20,100", "--std", "50,60,70"]
    expected = ((PIXELS[..., 2::-1] - [1, 20, 100]) / [50, 60, 70]).transpose(2, 0, 1)
    result, said = echo(png, (1, 3, 37, 53), *flags)
    np.testing.assert_allclose(result[0], expected, atol=1e-6)
    assert "BGR, channels first" in said
    result, _ = echo(png, (1, 3, 37, 53), *flags, dtype="int8", quant=Quant(0.03, -10))
    assert_within_a_step(result, np.clip(np.round(expected / 0.03) - 10, -128, 127))


def test_an_open_size_follows_the_picture(echo, png):
    assert echo(png, (1, 1, 1, 3), shape_signature=(1, -1, -1, 3))[0].shape == (1, 37, 53, 3)
    assert echo(png, (1, 3, 1, 1), shape_signature=(1, 3, -1, -1))[0].shape == (1, 3, 37, 53)


@pytest.mark.parametrize(
    "signature", [(-1,), (1, -1), (-1, -1), (1, -1, 1), (-1, -1, 1), (1, 1, -1)]
)
def test_an_open_length_follows_the_sound(echo, tmp_path, signature):
    write_wav(tmp_path / "x.wav", np.zeros((100, 1)), 16000)
    result, _ = echo(tmp_path / "x.wav", (1,) * len(signature), shape_signature=signature)
    assert result.size == result.shape[len(signature) - 1 - signature[::-1].index(-1)] == 100


def test_a_harmless_flaw_of_a_jpeg_hides_no_damage(echo, save, tmp_path):
    PICTURE.save(tmp_path / "x.jpg")
    clean, _ = echo(tmp_path / "x.jpg", (1, 8, 8, 3))
    data = (tmp_path / "x.jpg").read_bytes().replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    np.testing.assert_array_equal(echo(save("x.jpg", data), (1, 8, 8, 3))[0], clean)
    without_tables = bytearray(data)
    without_tables[data.index(b"\xff\xda") + 6] = 0x33
    for damaged in (data[: len(data) * 2 // 3], bytes(without_tables)):
        assert "JPEG is damaged" in echo(save("x.jpg", damaged), (1, 8, 8, 3), status=2)[1]


def test_a_bmp_that_states_no_size(echo, save, tmp_path):
    PICTURE.save(tmp_path / "x.bmp")
    data = b"BM" + bytes(4) + (tmp_path / "x.bmp").read_bytes()[6:]
    assert_within_a_step(echo(save("x.bmp", data), (1, 37, 53, 3), dtype="uint8")[0], PICTURE)
    assert "cut short" in echo(save("x.bmp", data[:-200]), (1, 8, 8, 3), status=2)[1]


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.bmp"])
def test_a_picture_cut_short_is_refused(echo, save, tmp_path, name):
    PICTURE.save(tmp_path / name)
    data = (tmp_path / name).read_bytes()
    assert name in echo(save(name, data[: len(data) * 2 // 3]), (1, 8, 8, 3), status=2)[1]


@pytest.mark.parametrize(
    ("shape", "flags", "words"),
    [
        ((1, 10), "", "shape"),
        ((1, 8, 8, 3), "--std 0", "zero"),
        ((1, 8, 8, 3), "--mean 1,2", "2 values for 3 channels"),
        ((1, 8, 8, 3), "--layout nchw", "shape"),
    ],
)
def test_a_picture_that_does_not_fit(echo, png, shape, flags, words):
    assert words in echo(png, shape, *flags.split(), status=2)[1]


def write_wav(path, samples, rate):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(np.round(samples * 32768).astype("<i2").tobytes())
    return path


def tone(rate, seconds=0.1):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)[:, None]


def test_sound_is_mixed_padded_and_resampled(echo, tmp_path):
    file = write_wav(tmp_path / "x.WAV", tone(44100) * [1, 0.5], 44100)
    result, said = echo(file, (1, 5000))
    np.testing.assert_allclose(result[0], np.append(0.75 * tone(44100), [0] * 590), atol=1e-4)
    assert "2 channels are mixed to 1" in said and "padded" in said and "44100 Hz (assumed" in said
    result, _ = echo(file, (1500,), "--sample-rate", 16000, dtype="int16")
    np.testing.assert_allclose(result[100:] / 32768, 0.75 * tone(16000)[100:1500, 0], atol=1e-3)
    assert "features" in echo(file, (1, 49, 40), status=2)[1]


def wav_with_lengths(samples, of_file, of_samples, kind=b"RIFF", after=b""):
    order = ">" if kind == b"RIFX" else "<"
    chunks = b"fmt " + struct.pack(f"{order}IHHIIHH", 16, 1, 1, 8000, 16000, 2, 16)
    chunks += b"note" + struct.pack(f"{order}I", 3) + b"odd\0"
    if kind == b"RF64":
        chunks = b"ds64" + struct.pack("<IQQQI", 28, of_file, of_samples, 0, 0) + chunks[:24]
        of_file = of_samples = 0xFFFFFFFF
    chunks += b"data" + struct.pack(f"{order}I", of_samples)
    data = np.array(samples, f"{order}i2").tobytes()
    return kind + struct.pack(f"{order}I", of_file) + b"WAVE" + chunks + data + after


@pytest.mark.parametrize("kind", [b"RIFF", b"RIFX", b"RF64"])
@pytest.mark.parametrize(
    "lengths",
    [(0, 0), (48, 0), (0xFFFFFFFF, 0), (0xFFFFFFFF, 0xFFFFFFFF), (0x7FFFF024, 0x7FFFF000)],
)
def test_the_wav_of_a_stream_is_read_to_its_end(echo, save, kind, lengths):
    samples = [0, 0, 0, 0, *range(-3000, 3000, 7)]
    file = save("x.wav", wav_with_lengths(samples, *lengths, kind))
    result, said = echo(file, (len(samples),), dtype="int16")
    assert result.tolist() == samples and "padded" not in said and "cut" not in said


def test_chunks_after_the_samples_are_no_sound(echo, save):
    tags = b"LIST" + struct.pack("<I", 4) + b"INFO"
    empty = save("x.wav", wav_with_lengths([], 60, 0, after=tags))
    assert "holds no sound" in echo(empty, (4,), status=2)[1]
    short = save("x.wav", wav_with_lengths([5, 6], 64, 4, after=tags))
    assert echo(short, (4,), dtype="int16")[0].tolist() == [5, 6, 0, 0]


def test_sample_rate_and_labels_from_metadata(run_keel, corpus, tmp_path):
    file = write_wav(tmp_path / "x.wav", tone(48000, 1), 48000)
    done = run_keel("run", corpus["yamnet"].path, "--input", file)
    assert "from 48000 to 16000 Hz (from the model's metadata)" in done.stderr
    assert "Sine wave" in done.stdout


@pytest.mark.parametrize("name", ["mnv2_int8", "mnv1_025_f32"])
@pytest.mark.parametrize(
    "photo", ["cat_720p.jpg", "hot_dog.jpg", "grace_hopper.bmp", "astronaut.png"]
)
def test_photos_are_labelled_as_by_litert_and_pillow(
    keel_json, corpus, shared, tmp_path, name, photo
):
    model, path = corpus[name].path, shared / "media" / photo
    with Image.open(path) as picture:
        pixels = np.asarray(picture.convert("RGB").resize((224, 224), BILINEAR))[np.newaxis]
    is_float = name.endswith("f32")
    value = (pixels / 127.5 - 1).astype(np.float32) if is_float else pixels
    peer = litert.interpreter(model, xnnpack=True)
    litert.set_inputs(peer, [value])
    peer.invoke()
    step = 1 if is_float else 1 / 256
    expected, plain = litert.outputs(peer)[0][0] * step, litert.run(model, [value])[0][0] * step

    result = keel_json("run", model, "--input", path, "--tensor", "input", "-o", tmp_path)
    np.testing.assert_array_equal(np.load(next(tmp_path.glob("tensor_*"))), value)
    top = result["outputs"][0]["top"][0]
    assert top[0]["index"] == expected.argmax() == plain.argmax()
    labels = (shared / "media/imagenet_labels.txt").read_text().splitlines()
    assert top[0]["label"].split(",")[0] == labels[expected.argmax()].split(",")[0]
    # On the quantized model, LiteRT's own two sets of kernels are many steps apart.
    tolerance = 1e-4 if is_float else abs(expected - plain).max() + 2 * step
    for each in top:
        assert each["score"] == pytest.approx(expected[each["index"]], abs=tolerance)


def test_detected_classes_are_named(run_keel, corpus, shared):
    done = run_keel("run", corpus["ssd_mnv1_u8"].path, "-i", shared / "media/cat_720p.jpg")
    assert "[cat, " in done.stdout

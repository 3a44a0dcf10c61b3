"""Writes .litertlm and .task files, and moves a model's weights out of it."""

import io
import struct
import zipfile
import zlib

import flatbuffers

from support.builder import serialize
from support.encoding import table

OTHER, MODEL, SENTENCEPIECE, METADATA, TOKENIZER_JSON, WEIGHTS = 1, 3, 4, 5, 6, 7
DECODER, EMBEDDER = "tf_lite_prefill_decode", "tf_lite_embedder"


def _header(sections, ranges):
    b = flatbuffers.Builder()
    b.ForceDefaults(True)

    def record(*fields):
        b.StartObject(len(fields))
        for slot, (prepend, value) in enumerate(fields):
            if value is not None:
                prepend(slot, value, 0)
        return b.EndObject()

    def list_of(offsets):
        b.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    link, byte, wide = b.PrependUOffsetTRelativeSlot, b.PrependUint8Slot, b.PrependUint64Slot
    entries = []
    for (kind, model_type, _), (begin, end) in zip(sections, ranges, strict=True):
        properties = []
        if model_type:
            text = record((link, b.CreateSharedString(model_type)))
            properties.append(record((link, b.CreateString("model_type")), (byte, 9), (link, text)))
        entries.append(
            record((link, list_of(properties)), (wide, begin), (wide, end), (byte, kind))
        )
    b.Finish(record((link, None), (link, record((link, list_of(entries))))))
    return bytes(b.Output())


def litertlm(sections, *, alignment=64, version=1, ranges=None):
    """Each section is (kind, model type or None, content). `ranges` replaces the true ones."""
    header_end = 32 + len(_header(sections, [(0, 0)] * len(sections)))
    body, true_ranges = bytearray(header_end), []
    for _, _, content in sections:
        body += bytes(-len(body) % alignment)
        true_ranges.append((len(body), len(body) + len(content)))
        body += content
    start = b"LITERTLM" + struct.pack("<4IQ", version, 5, 0, 0, header_end)
    return start + _header(sections, ranges or true_ranges) + bytes(body[header_end:])


def task(members, *, compression=zipfile.ZIP_STORED, is_aligned=True):
    """As MediaPipe aligns them: with one to four zeros before each member."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            if is_aligned:
                file.write(bytes(4 - (file.tell() + 30 + len(name.encode())) % 4))
                archive.start_dir = file.tell()
            archive.writestr(entry, content, compression)
    return file.getvalue()


def _varint(number):
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def message(*fields):
    """A protocol buffer of (number, value) pairs, where a value is an int, text or bytes."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(content)) + content
    return encoded


def llm_metadata(start=None, stops=(), template=None, turns=()):
    """A token is text or a list of ids. `turns` has the affixes of user, model and system."""

    def token(given):
        if isinstance(given, str):
            return message((2, given))
        return message((1, message((1, b"".join(map(_varint, given))))))

    fields = [(1, token(start))] if start else []
    fields += [(2, token(stop)) for stop in stops]
    formats = [
        (n, message((1, prefix), (2, suffix))) for n, (prefix, suffix) in enumerate(turns, 1)
    ]
    return message(*fields, (3, message(*formats)), *([(7, template)] if template else []))


def tokenizer_section(text):
    content = text.encode()
    return (TOKENIZER_JSON, None, struct.pack("<Q", len(content)) + zlib.compress(content))


def with_external_weights(model, group, **fields):
    """Moves all constants of a schema object into one group. Gives the model's bytes and its."""
    weights = bytearray()
    model.externalBufferGroups = [
        table("ExternalBufferGroup"),
        table("ExternalBufferGroup", name=group),
    ]
    model.externalBuffers = []
    for tensor in (tensor for graph in model.subgraphs for tensor in graph.tensors):
        if not tensor.buffer:
            continue
        content = bytes(model.buffers[tensor.buffer].data)
        model.buffers[tensor.buffer] = table("Buffer")
        tensor.buffer, tensor.externalBuffer = 0, 0x8000_0000 + len(model.externalBuffers)
        weights += bytes(-len(weights) % 16)
        place = {"id": tensor.externalBuffer, "group": 1, "offset": len(weights)}
        model.externalBuffers.append(
            table("ExternalBuffer", **place | {"length": len(content)} | fields)
        )
        weights += content
    return serialize(model), bytes(weights)

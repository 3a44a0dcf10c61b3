"""Only base/platform speaks to the operating system, and its headers show nothing of one."""

import re

import pytest

from support.corpus import ROOT

SOURCE_FOLDERS = ("base", "include", "src", "subgraph_builder", "weights")
PLATFORM = "base/platform/"

# <csignal> is missing on purpose: most of what it declares belongs to one system.
STANDARD = """
algorithm any array atomic barrier bit bitset cassert cctype cerrno cfenv cfloat charconv chrono
cinttypes climits cmath compare complex concepts condition_variable csetjmp cstdarg cstddef cstdint
cstdio cstdlib cstring ctime deque exception filesystem forward_list fstream functional future
initializer_list iomanip ios iosfwd iostream istream iterator latch limits list locale map memory
memory_resource mutex new numbers numeric optional ostream queue random ranges ratio regex semaphore
set shared_mutex source_location span sstream stack stdexcept stop_token string string_view
system_error thread tuple type_traits typeindex typeinfo unordered_map unordered_set utility variant
vector version stdarg.h stdbool.h stddef.h stdint.h
"""
# A name that ends in a slash stands for all under it.
LIBRARIES = """
CLI/ Python.h asmjit/ csv.h flatbuffers/ fmt/ hwy/ jni.h keel/ libexif/ minizip/ nanobind/
jerror.h jpeglib.h nlohmann/ pthreadpool.h samplerate.h sanitizer/ sndfile.h stb/ utf8proc.h
xnnpack.h xxh_x86dispatch.h xxhash.h
"""
INTRINSICS = re.compile(r"\w+intrin\.h|arm_(neon|acle|sve|sme|bf16|fp16)\.h")


def is_among(header, names):
    return any(
        header.startswith(name) if name.endswith("/") else header == name for name in names.split()
    )


def is_allowed(file, header):
    is_interface = file.startswith(PLATFORM) and file.count("/") == 2 and file.endswith(".h")
    if file.startswith(PLATFORM) and not is_interface:
        return True
    if header.startswith(PLATFORM):
        return header.count("/") == 2
    if INTRINSICS.fullmatch(header):
        return is_interface or file.startswith("src/kernels/")
    is_beside = (ROOT / file).with_name(header).exists() if "/" not in header else False
    is_ours = is_beside or header.split("/")[0] in SOURCE_FOLDERS
    return is_ours or is_among(header, STANDARD) or is_among(header, LIBRARIES)


def includes():
    pattern = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
    for folder in SOURCE_FOLDERS:
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".c", ".cc", ".h", ".hpp", ".inc"):
                for header in pattern.findall(path.read_text()):
                    yield path.relative_to(ROOT).as_posix(), header


def test_no_file_outside_the_platform_includes_a_systems_header():
    found = set(includes())
    assert ("base/platform/posix/file.cc", "unistd.h") in found
    assert sorted(pair for pair in found if not is_allowed(*pair)) == []


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/cli/main.cc", "unistd.h"),
        ("src/cli/main.cc", "csignal"),
        ("weights/cache_file.cc", "sys/file.h"),
        ("src/kernels/gemm/gemm.cc", "cpuinfo.h"),
        ("src/runtime/runner.cc", "immintrin.h"),
        ("src/fallback/child.cc", "base/platform/posix/specifics.h"),
        ("base/platform/file.h", "sys/stat.h"),
    ],
)
def test_what_is_refused(file, header):
    assert not is_allowed(file, header)

"""What can be told of Apple's packages without running them. scripts/test-package runs this."""

import plistlib
import re

import pytest

from support.packages import call, declared_functions, link_beside_rivals, symbols, unpack


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return unpack("keel-{version}-macos-arm64.tar.gz", tmp_path_factory.mktemp("macos"))


@pytest.fixture(scope="module")
def slices(tmp_path_factory):
    """The folder of each platform in the Swift package's framework."""
    framework = unpack("keel-{version}-swift.zip", tmp_path_factory.mktemp("swift"))
    framework /= "Keel.xcframework"
    listed = plistlib.loads((framework / "Info.plist").read_bytes())["AvailableLibraries"]
    return {each["SupportedPlatform"]: framework / each["LibraryIdentifier"] for each in listed}


def test_the_swift_package_has_the_licences(slices):
    package = slices["ios"].parent.parent
    assert (package / "LICENSE").is_file() and (package / "licenses/xnnpack/LICENSE").is_file()


def test_the_library_exports_the_api(package):
    exported = symbols(package / "lib" / "libkeel.dylib", "--extern-only", "--defined-only")
    assert {name[1:] for name in exported if name.startswith("_keel_")} == declared_functions()
    assert [name for name in exported if re.search("xnn|pthreadpool|cpuinfo|hwy|4keel", name)] == []


def test_the_program_is_signed_and_finds_the_library_beside_it(package):
    commands = call("llvm-otool-19", "-l", package / "bin" / "keel")
    assert "LC_CODE_SIGNATURE" in commands and "path @loader_path/../lib " in commands
    needed = re.findall(r"name (\S+\.dylib)", commands)
    assert sorted(needed) == ["/usr/lib/libSystem.B.dylib", "@rpath/libkeel.0.dylib"]


def test_the_static_library_links_beside_another_xnnpack(package, tmp_path):
    archive, app = package / "lib" / "libkeel.a", tmp_path / "app"
    link_beside_rivals("aarch64-macos.13.0", archive, package / "include", app)
    defined = symbols(app, "--defined-only")
    # Nothing calls the rival, so the linker drops it.
    assert "_xnn_initialize.keel" in defined and "_xnn_initialize" not in defined


@pytest.mark.parametrize("platform", ["macos", "ios"])
def test_a_slice_shows_only_the_api(slices, platform):
    archive = slices[platform] / "libkeel.a"
    defined = symbols(archive, "--extern-only", "--defined-only")
    assert {name[1:] for name in defined if not name.endswith(".keel")} == declared_functions()
    assert set(re.findall(r"platform (\w+)", call("llvm-otool-19", "-l", archive))) == {
        {"macos": "1", "ios": "2"}[platform]
    }


def test_ios_starts_no_process(slices):
    needed = symbols(slices["ios"] / "libkeel.a", "--undefined-only")
    assert "_mmap" in needed and not {"_posix_spawnp", "_fork", "_system"} & needed


def test_the_module_covers_the_c_api(slices, tmp_path):
    uses = "".join(f"(void){name};" for name in sorted(declared_functions()))
    (tmp_path / "app.m").write_text(f"@import Keel;\nvoid use(void) {{ {uses} }}\n")
    modules = ["-fmodules", f"-fmodules-cache-path={tmp_path}", "-I", slices["macos"] / "Headers"]
    call("clang-19", "-fsyntax-only", "-Werror", "-ffreestanding", *modules, tmp_path / "app.m")

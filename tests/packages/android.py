"""The nearest that Linux without the NDK comes to Android. scripts/test-package runs this."""

import shutil
import subprocess
import sys

from support.corpus import ROOT
from support.emulation import qemu
from support.packages import CACHE, EXAMPLE, call, check_errors_are_the_same, symbols
from support.programs import check_corpus_model

BUILD = ROOT / "build-musl-aarch64"
PROGRAM = qemu.command("cortex-a76", BUILD / "bin" / "keel")

INIT = """#!/busybox sh
/busybox mkdir /proc /sys /tmp
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox grep -m 1 KernelPageSize /proc/self/smaps
/keel_tests --gtest_brief=1 --gtest_filter='Files*:*Cache*:BackEnd*:FloatMode*'
for launch in cold warm; do
  /keel bench examples/bilstm.tflite --kernels keel --cache-dir /tmp/cache --runs 1 >/tmp/out &&
    echo "ran $launch"
done
/busybox poweroff -f
"""


def test_the_corpus(corpus_model, tmp_path):
    check_corpus_model(PROGRAM, corpus_model, tmp_path)


def test_errors(keel_program, tmp_path):
    check_errors_are_the_same(PROGRAM, keel_program, tmp_path)


def test_a_child_process_is_refused_clearly(tmp_path):
    command = [*PROGRAM, "probe", EXAMPLE, "--state-dir", tmp_path, "--", sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0 and "starts no child processes" in done.stderr


def test_the_library_imports_only_what_api_24_has(shared):
    listing = (shared / "compat" / "bionic-arm64-api.txt").read_text().splitlines()
    levels = dict(line.split() for line in listing)
    needed = symbols(BUILD / "lib" / "libkeel.so", "--dynamic", "--undefined-only", "--no-weak")
    # The rest are for Zig's C++ library, in whose place Android has its own.
    needed &= symbols(BUILD / "lib" / "libkeel.a", "--undefined-only")
    # musl's headers put these in, or Android has them in its start-up code.
    implicit = {"__errno_location", "__sched_cpucount", "atexit"}
    # pthreadpool calls memalign instead on Android. Nothing else may use it.
    others = [
        path for path in BUILD.rglob("lib*.a") if path.stem not in ("libkeel", "libpthreadpool")
    ]
    assert others and not any(
        "aligned_alloc" in symbols(path, "--undefined-only") for path in others
    )
    needed.discard("aligned_alloc")
    assert "mmap" in needed
    assert sorted(name for name in needed - implicit if int(levels.get(name, 99)) > 24) == []


def test_files_and_generated_code_with_16_kib_pages(tmp_path):
    system, root = CACHE / "large-pages", tmp_path / "root"
    (root / "examples").mkdir(parents=True)
    shutil.copy(EXAMPLE, root / "examples")
    for program in (next(system.rglob("bin/busybox")), *(BUILD / "bin").glob("keel*")):
        shutil.copy(program, root)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    call("cpio", "--create", "--format=newc", "-O", tmp_path / "initrd", input=names, cwd=root)
    machine = ["-M", "virt", "-cpu", "cortex-a76", "-smp", "2", "-m", "1G", "-nic", "none"]
    boot = ["-kernel", next(system.rglob("vmlinuz-*")), "-initrd", tmp_path / "initrd"]
    console = ["-nographic", "-no-reboot", "-append", "console=ttyAMA0 quiet panic=-1"]
    printed = call("qemu-system-aarch64", *machine, *boot, *console, stdin=subprocess.DEVNULL)
    words = " ".join(printed.split())
    assert all(part in words for part in ("Size: 16 kB", "PASSED", "ran cold", "ran warm")), printed
    assert "FAILED" not in words and "SKIPPED" not in words, printed


def test_the_java_sources_compile_against_androids_own_classes(tmp_path):
    folders = [ROOT / "src" / "bindings" / "java"]
    folders += [ROOT / "examples" / "android", ROOT / "tests/bindings/java/fake_litert"]
    sources = [path for folder in folders for path in folder.rglob("*.java")]
    android = next(
        path for path in (CACHE / "android-jar").rglob("*android*.jar") if path.is_file()
    )
    flags = ["-source", "8", "-target", "8", "-bootclasspath", android]
    call("javac", *flags, "-d", tmp_path, *sources)
    assert (tmp_path / "keel" / "litert" / "Interpreter.class").exists()

"""What the CPU has, asked of the system and not of Keel, whose choices are under test."""

import os
import platform
from pathlib import Path

import pytest

from support.emulation.plugin import CPU as EMULATED
from support.emulation.qemu import LEVELS

# The flags in /proc/cpuinfo that each level of --instruction-set needs.
_X86_LEVELS = {
    "sse2": {"sse2"},
    "sse4": {"sse4_2"},
    "avx": {"avx"},
    "avx2": {"avx2", "fma", "f16c"},
    "avx512": {"avx512_vnni", "avx512_vbmi2"},
}

# The flags that each Arm level adds.
_ARM_LEVELS = {
    "neon": {"asimd"},
    "dotprod": {"asimddp", "asimdhp"},
    "i8mm": {"i8mm", "bf16"},
    "sme": {"sme"},
}

MACHINE = "aarch64" if EMULATED else platform.machine()
LIMIT = os.environ.get("KEEL_INSTRUCTION_SET") or None


def _arm_flags(level):
    names = list(_ARM_LEVELS)
    return set().union(*map(_ARM_LEVELS.get, names[: names.index(level) + 1]))


_FLAGS = (
    _arm_flags(LEVELS[EMULATED.partition(",")[0]])
    if EMULATED
    else set(Path("/proc/cpuinfo").read_text().split())
)


def has_level(name):
    """Whether the CPU has it, and KEEL_INSTRUCTION_SET leaves it."""
    names = list(_X86_LEVELS)
    is_allowed = LIMIT not in names or names.index(name) <= names.index(LIMIT)
    return is_allowed and _X86_LEVELS[name] <= _FLAGS


def has_flag(flag):
    """For what lies above AVX2, or above Armv8.0."""
    if LIMIT in _ARM_LEVELS:
        return flag in _FLAGS & _arm_flags(LIMIT)
    return flag in _FLAGS and LIMIT in (None, "avx512")


HAS_FLOAT16 = has_flag("asimdhp")

GENERATES_CODE = MACHINE == "aarch64" or has_level("avx2")

# Whether placement prefers all of Keel's kernels here, as on the CPUs where they were measured.
IS_MEASURED = has_level("avx512") or (
    has_level("avx2") and not has_flag("avx512bw") and not has_flag("avx_vnni")
)

# The value of `kernels` that runs Keel's own on this CPU.
OWN_KERNELS = "auto" if IS_MEASURED else "keel"

XNNPACK_LOSES_NAN = MACHINE == "x86_64" and not has_level("avx")

# Strict, so that it tells when the policy's row for SSE can go.
xnnpack_keeps_nan = pytest.mark.xfail(
    XNNPACK_LOSES_NAN,
    reason="XNNPACK's SSE kernels turn NaN into a bound of their clamp",
    strict=True,
)

"""The shared library as an app's linker sees it."""

import re
import subprocess

import pytest

from support.packages import declared_functions


def test_it_exports_exactly_what_the_headers_declare(build_dir):
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", "--format=just-symbols", build_dir / "lib" / "libkeel.so"],
        text=True,
    )
    assert set(listing.split()) == declared_functions()


# In the C library of Android (API level 28) and in Apple's. Look a function up before adding it.
PORTABLE = """
abort access bcmp calloc clock_gettime close closedir environ fesetenv flock free fstat fsync
ftruncate getenv getpagesize getpgid getpid getrlimit getrusage kill madvise malloc memchr memcmp
memcpy memmove memset mmap mprotect munmap nanosleep open opendir poll posix_memalign
posix_spawn_file_actions_adddup2 posix_spawn_file_actions_destroy posix_spawn_file_actions_init
posix_spawnattr_destroy posix_spawnattr_init posix_spawnattr_setflags posix_spawnattr_setpgroup
posix_spawnp pread pthread_create pthread_getspecific pthread_join pthread_key_create
pthread_mutex_destroy pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock
pthread_once pthread_setspecific pwrite qsort read readdir realloc rename sched_yield snprintf
strcmp strdup strerror strlen strncmp strncpy strtod strtol strtoull sysconf unlink wait4 waitpid
write
"""
# Each also with an f.
MATHEMATICS = """
atan2 cabs cbrt ceil cos erf erfc exp exp2 expm1 floor fma fmod frexp hypot ldexp llround log log1p
log2 lrint lround nearbyint nextafter pow rint round sin sqrt tanh trunc
"""
# Android has these, and only base/platform/linux and the dependencies call them.
LINUX_ONLY = "getauxval pipe2 sched_getaffinity"
# The compiler or libstdc++ puts these in, where the system has them.
IMPLICIT = "pthread_cond_clockwait sincos sincosf syscall"


@pytest.mark.unsanitized
def test_it_needs_nothing_that_the_c_libraries_of_phones_lack(build_dir):
    listing = subprocess.check_output(
        ["nm", "-D", "--undefined-only", "--format=just-symbols", build_dir / "lib" / "libkeel.so"],
        text=True,
    )
    needed = set(re.findall(r"^([a-z]\w*)@+GLIBC_", listing, re.MULTILINE))
    known = {*f"{PORTABLE} {LINUX_ONLY} {IMPLICIT}".split()}
    known |= {name + suffix for name in MATHEMATICS.split() for suffix in ("", "f")}
    assert "mmap" in needed and needed - known == set()

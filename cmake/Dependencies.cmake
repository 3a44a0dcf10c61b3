# The libraries inside libkeel: pinned source, linked statically, symbols hidden.
include(${CMAKE_CURRENT_LIST_DIR}/FetchPinned.cmake)

set(KEEL_XNNPACK "" CACHE STRING
    "A newer XNNPACK than the pinned one: a revision of its repository, such as 56ac34b, or a tree")
set(xnnpack_repository https://github.com/google/XNNPACK.git)
if(KEEL_XNNPACK STREQUAL "")
  keel_fetch_pinned(xnnpack
    POOL x/xnnpack/xnnpack_0.0~git20241108.4ea82e5.orig.tar.xz
    SHA256 90bde2caef0f880f627bab0dc805a86c4b8070cd98e3243db3046ab3f3be1a99
    GIT ${xnnpack_repository} REVISION 4ea82e5)
elseif(KEEL_XNNPACK MATCHES "^[0-9a-f]+$")
  keel_fetch_revision(xnnpack ${xnnpack_repository} ${KEEL_XNNPACK})
elseif(IS_ABSOLUTE "${KEEL_XNNPACK}" AND EXISTS "${KEEL_XNNPACK}/include/xnnpack.h")
  set(xnnpack_SOURCE_DIR "${KEEL_XNNPACK}")
else()
  message(FATAL_ERROR "KEEL_XNNPACK is '${KEEL_XNNPACK}', which is neither a commit's hash nor the "
                      "absolute path of XNNPACK's source")
endif()
keel_fetch_pinned(pthreadpool
  POOL p/pthreadpool/pthreadpool_0.0~git20251020.0e6ca13.orig.tar.xz
  SHA256 7a385b6585abe8f8658952c50b44a1dabe200de2c88eabe65d15168b8a82295c
  GIT https://github.com/google/pthreadpool.git REVISION 0e6ca13)
keel_fetch_pinned(cpuinfo
  POOL c/cpuinfo/cpuinfo_0.0~git20250905.877328f.orig.tar.xz
  SHA256 557ca404a3836b9f335a3a06b65ff9fe9dbaaefab7fb5c0185f53d9f33615a10
  GIT https://github.com/pytorch/cpuinfo.git REVISION 877328f)
keel_fetch_pinned(fxdiv
  POOL f/fxdiv/fxdiv_0.0~git20200417.b408327.orig.tar.xz
  SHA256 7953482badaf4cb34026c3487c257b8e4ab2df061c019bd6fabbbc12ad52c44b
  GIT https://github.com/Maratyszcza/FXdiv.git REVISION b408327)
keel_fetch_pinned(flatbuffers
  POOL f/flatbuffers/flatbuffers_23.5.26+dfsg.orig.tar.xz
  SHA256 0d309fd2c47bbbebd450e68d1419c336d53d1b8f5ce47e1f1f7f28f452fc6f3b
  GIT https://github.com/google/flatbuffers.git REVISION v23.5.26)
keel_fetch_pinned(highway
  POOL h/highway/highway_1.2.0.orig.tar.gz
  SHA256 7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343
  GIT https://github.com/google/highway.git REVISION 1.2.0)
keel_fetch_pinned(asmjit
  POOL a/asmjit/asmjit_0.0~git20231115.1da9e4d.orig.tar.xz
  SHA256 361308fc510137aa87d4dd6587ec84949b01ad654b77feea8ef145046587d493
  GIT https://github.com/asmjit/asmjit.git REVISION 1da9e4d)
keel_fetch_pinned(xxhash
  POOL x/xxhash/xxhash_0.8.3.orig.tar.gz
  SHA256 aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80
  GIT https://github.com/Cyan4973/xxHash.git REVISION v0.8.3)

# Each function keeps its project's options out of the caller's scope.
set(CMAKE_POLICY_DEFAULT_CMP0063 NEW) # Honour hidden visibility in static libraries.
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # Let plain variables set a project's options.
set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
set(keel_deps "${PROJECT_BINARY_DIR}/deps")

# Compile options belong to a folder and not to a function, so they are put back afterwards.
function(keel_add_project name)
  get_directory_property(saved COMPILE_OPTIONS)
  add_compile_options(-w ${ARGN})
  add_subdirectory("${${name}_SOURCE_DIR}" "${keel_deps}/${name}" EXCLUDE_FROM_ALL SYSTEM)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${saved}")
endfunction()

# For a library of many small files that read the same large headers.
function(keel_compile_as_one target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Reading the header of intrinsics is most of the time of compiling one of XNNPACK's 860
# microkernels. So those with the same flags and the same kind of vector are compiled as one file.
function(keel_join_xnnpack_microkernels)
  get_target_property(sources microkernels-prod SOURCES)
  list(REMOVE_DUPLICATES sources)
  # These two are the slowest to compile, and only the AMX and AVX512-FP16 kernels use them.
  list(FILTER sources EXCLUDE REGEX "qs8-packw-x64c4-gemm-goi|x16-packw-x64-gemm-goi")
  set(owner TARGET_DIRECTORY microkernels-prod)
  set(groups "")
  set(joined "")
  foreach(source IN LISTS sources)
    if(NOT source MATCHES "^src/(.*\\.c)$")
      list(APPEND joined "${source}")
      continue()
    endif()
    set(line "#include \"${CMAKE_MATCH_1}\"\n")
    set(path "${xnnpack_SOURCE_DIR}/${source}")
    get_source_file_property(flags "${path}" ${owner} COMPILE_FLAGS)
    file(STRINGS "${path}" vector_header REGEX "^#include \"xnnpack/simd/")
    string(REGEX MATCH "-scalar" scalar "${source}")
    string(MD5 group "${flags} ${vector_header} ${scalar}")
    list(APPEND groups ${group})
    string(APPEND text_${group} "${line}")
    set(flags_${group} "${flags}")
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    set(file "${keel_deps}/xnnpack/joined/${group}.c")
    file(CONFIGURE OUTPUT "${file}" CONTENT "${text_${group}}")
    if(flags_${group})
      set_source_files_properties("${file}" ${owner} PROPERTIES COMPILE_FLAGS "${flags_${group}}")
    endif()
    list(APPEND joined "${file}")
  endforeach()
  set_target_properties(microkernels-prod PROPERTIES SOURCES "${joined}")
endfunction()

# Where there is no futex, as on Windows and Apple's systems, a worker that returns to its executor
# keeps a mutex locked, and the next job hangs. This compiles a copy that unlocks it.
function(keel_mend_pthreadpool_without_futex)
  file(READ "${pthreadpool_SOURCE_DIR}/src/pthreads.c" text)
  set(leaving "return PTHREADPOOL_NUM_ACTIVE_THREADS_DONE;")
  string(REPLACE "${leaving}"
         "pthreadpool_mutex_unlock(&threadpool->num_active_threads_mutex); ${leaving}" text "${text}")
  file(WRITE "${keel_deps}/mended/pthreads.c.new" "${text}")
  file(COPY_FILE "${keel_deps}/mended/pthreads.c.new" "${keel_deps}/mended/pthreads.c"
       ONLY_IF_DIFFERENT)
  get_target_property(sources pthreadpool SOURCES)
  list(TRANSFORM sources REPLACE "^src/pthreads.c$" "${keel_deps}/mended/pthreads.c")
  set_target_properties(pthreadpool PROPERTIES SOURCES "${sources}")
endfunction()

function(keel_add_xnnpack)
  set(XNNPACK_LIBRARY_TYPE static)
  set(CPUINFO_SOURCE_DIR "${cpuinfo_SOURCE_DIR}")
  set(CPUINFO_LOG_LEVEL none)
  set(PTHREADPOOL_SOURCE_DIR "${pthreadpool_SOURCE_DIR}")
  set(FXDIV_SOURCE_DIR "${fxdiv_SOURCE_DIR}")
  set(unwanted BUILD_TESTS BUILD_BENCHMARKS BUILD_ALL_MICROKERNELS ENABLE_SPARSE)
  if(KEEL_XNNPACK STREQUAL "")
    # At the pinned revision, AMX and AVX512-FP16 kernels give wrong results and SME adds hidden
    # nodes. The GFNI kernels have 14 rows, but inputs are quantized for only 10 spare ones, which
    # spoils a last row. KleidiAI is not in Debian's pool; a newer XNNPACK downloads it for itself.
    list(APPEND unwanted ENABLE_AVX512AMX ENABLE_AVX512FP16 ENABLE_AVX512VNNIGFNI ENABLE_ARM_SME
         ENABLE_ARM_SME2 ENABLE_KLEIDIAI)
  endif()
  foreach(option IN LISTS unwanted)
    set(XNNPACK_${option} OFF)
  endforeach()
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # Without these GCC spills an accumulator of the main GEMM kernel and loses 60% of its speed.
    set(options -fschedule-insns -fsched-pressure)
  endif()
  keel_add_project(xnnpack ${options})
  # It then tells XNNPACK which kind of core a thread is on, and gives little cores shorter ranges.
  target_compile_definitions(pthreadpool PRIVATE PTHREADPOOL_USE_CPUINFO=1)
  target_link_libraries(pthreadpool PRIVATE cpuinfo)
  keel_instrument_atomics(pthreadpool)
  if(APPLE OR WIN32)
    keel_mend_pthreadpool_without_futex()
  endif()
  if(MINGW)
    # MinGW has neither threads.h nor alloca.h.
    target_compile_definitions(pthreadpool PRIVATE PTHREADPOOL_USE_PTHREADS=1)
    file(CONFIGURE OUTPUT "${keel_deps}/mingw/alloca.h" CONTENT "#include <malloc.h>\n")
    target_include_directories(pthreadpool PRIVATE "${keel_deps}/mingw")
    target_compile_options(cpuinfo PRIVATE -UNOMINMAX) # XNNPACK hides a macro that cpuinfo uses.
  endif()

  if(KEEL_XNNPACK STREQUAL "")
    keel_join_xnnpack_microkernels()
  endif()
endfunction()

# A project of its own, which the toolchain of a cross build does not reach.
function(keel_add_flatc_for_this_machine)
  include(ExternalProject)
  set(program "${keel_deps}/flatbuffers/flatc${CMAKE_HOST_EXECUTABLE_SUFFIX}")
  ExternalProject_Add(keel_host_flatc
    SOURCE_DIR "${flatbuffers_SOURCE_DIR}" BINARY_DIR "${keel_deps}/flatbuffers"
    CMAKE_ARGS -DFLATBUFFERS_BUILD_TESTS=OFF -DFLATBUFFERS_BUILD_FLATLIB=OFF -DCMAKE_UNITY_BUILD=ON
               -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
    BUILD_BYPRODUCTS "${program}" INSTALL_COMMAND "")
  add_executable(flatc IMPORTED GLOBAL)
  set_target_properties(flatc PROPERTIES IMPORTED_LOCATION "${program}")
  add_dependencies(flatc keel_host_flatc)
endfunction()

function(keel_add_flatbuffers)
  add_library(keel_flatbuffers INTERFACE)
  target_include_directories(keel_flatbuffers SYSTEM INTERFACE "${flatbuffers_SOURCE_DIR}/include")
  set(KEEL_FLATC "" CACHE FILEPATH "A flatc 23.5.26 that runs on this machine, to save building one")
  if(KEEL_FLATC)
    add_executable(flatc IMPORTED GLOBAL)
    set_target_properties(flatc PROPERTIES IMPORTED_LOCATION "${KEEL_FLATC}")
    return()
  endif()
  if(CMAKE_CROSSCOMPILING)
    keel_add_flatc_for_this_machine()
    return()
  endif()
  foreach(option BUILD_TESTS INSTALL BUILD_FLATLIB)
    set(FLATBUFFERS_${option} OFF)
  endforeach()
  # flatc runs once, so build it quickly rather than well.
  set(CMAKE_CXX_FLAGS "")
  set(CMAKE_EXE_LINKER_FLAGS "")
  keel_add_project(flatbuffers -O0 -g0)
  keel_compile_as_one(flatc)
endfunction()

function(keel_add_highway)
  add_library(keel_highway STATIC EXCLUDE_FROM_ALL
    "${highway_SOURCE_DIR}/hwy/abort.cc" "${highway_SOURCE_DIR}/hwy/targets.cc")
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    # Slow to compile, and only there to tell the length of scalable vectors.
    target_sources(keel_highway PRIVATE "${highway_SOURCE_DIR}/hwy/per_target.cc")
  endif()
  target_include_directories(keel_highway SYSTEM PUBLIC "${highway_SOURCE_DIR}")
  # Every target costs build time and library size. These remain: the baseline, AVX2, AVX-512 with
  # VNNI, and NEON.
  set(unused SSSE3 SSE4 AVX3 AVX3_ZEN4 AVX3_SPR NEON NEON_BF16 SVE SVE2 SVE_256 SVE2_128)
  list(TRANSFORM unused PREPEND HWY_)
  list(JOIN unused "|" unused)
  target_compile_definitions(keel_highway PUBLIC
    HWY_STATIC_DEFINE HWY_WANT_AVX3_DL "HWY_DISABLED_TARGETS=(${unused})")
endfunction()

function(keel_add_asmjit)
  set(ASMJIT_STATIC ON)
  foreach(feature INSTALL FOREIGN LOGGING TEXT VALIDATION INTROSPECTION BUILDER COMPILER DEPRECATED)
    set(ASMJIT_NO_${feature} ON)
  endforeach()
  keel_add_project(asmjit)
  keel_compile_as_one(asmjit)
  if(CMAKE_SYSTEM_NAME STREQUAL "iOS" OR KEEL_ZIG_TARGET MATCHES "-ios")
    # AsmJit includes this only on macOS.
    target_compile_options(asmjit PRIVATE "SHELL:-include libkern/OSCacheControl.h")
  endif()
endfunction()

function(keel_add_xxhash)
  add_library(keel_xxhash STATIC EXCLUDE_FROM_ALL "${xxhash_SOURCE_DIR}/xxhash.c")
  target_include_directories(keel_xxhash SYSTEM PUBLIC "${xxhash_SOURCE_DIR}")
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    target_sources(keel_xxhash PRIVATE "${xxhash_SOURCE_DIR}/xxh_x86dispatch.c")
  endif()
endfunction()

# Compile options belong to the directory, so a function's scope does not contain them.
get_directory_property(own_options COMPILE_OPTIONS)
foreach(dependency xnnpack flatbuffers highway asmjit xxhash)
  cmake_language(CALL keel_add_${dependency})
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${own_options}")
endforeach()

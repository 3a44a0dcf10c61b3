# A component is one folder of the source and one target. It may include the headers of the
# components that it depends on, and the build fails if it includes any other of ours.

# keel_component(NAME [PUBLIC target...] [PRIVATE target...] [SUBFOLDERS folder...]
#                [GENERATED file...] [OUTSIDE_LIBRARY] [ARCHIVE] [SMALL] [PRECOMPILED target])
#
# Makes the object library keel_NAME of the sources in this folder and in SUBFOLDERS. As in
# target_link_libraries, those who depend on it also get its PUBLIC dependencies. Its objects go
# into libkeel, unless it is OUTSIDE_LIBRARY. An ARCHIVE is a static library, of which each user
# links only what it calls. A SMALL one has no hot loops, and is optimized for size.
function(keel_component name)
  cmake_parse_arguments(PARSE_ARGV 1 given "OUTSIDE_LIBRARY;ARCHIVE;SMALL" PRECOMPILED
                        "PUBLIC;PRIVATE;SUBFOLDERS;GENERATED")
  set(target keel_${name})
  set(folders "")
  set(files "")
  foreach(folder IN ITEMS "" ${given_SUBFOLDERS})
    file(REAL_PATH "${CMAKE_CURRENT_SOURCE_DIR}/${folder}" folder)
    file(GLOB found CONFIGURE_DEPENDS "${folder}/*.cc" "${folder}/*.h" "${folder}/*.inc")
    list(APPEND files ${found})
    file(REAL_PATH "${PROJECT_SOURCE_DIR}" root)
    file(RELATIVE_PATH folder "${root}" "${folder}")
    list(APPEND folders "${folder}")
  endforeach()

  set(kind OBJECT)
  if(given_ARCHIVE)
    set(kind STATIC)
  endif()
  add_library(${target} ${kind} ${files} ${given_GENERATED})
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${target} PUBLIC keel_headers ${given_PUBLIC} PRIVATE ${given_PRIVATE})
  if(given_SMALL)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Os>)
    set(given_PRECOMPILED keel_small_headers)
  elseif(NOT given_PRECOMPILED)
    set(given_PRECOMPILED keel_standard_headers)
  endif()
  target_precompile_headers(${target} REUSE_FROM ${given_PRECOMPILED})
  keel_instrument_for_fuzzing(${target})
  if(NOT given_OUTSIDE_LIBRARY AND NOT given_ARCHIVE)
    target_link_libraries(keel_objects INTERFACE ${target})
    target_sources(keel_objects INTERFACE $<TARGET_OBJECTS:${target}>)
  endif()

  keel_exported_folders(exported ${given_PUBLIC})
  keel_exported_folders(private ${given_PRIVATE})
  list(APPEND exported ${folders})
  set_target_properties(${target} PROPERTIES KEEL_EXPORTED_FOLDERS "${exported}")
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${name}_includes.checked")
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DALLOWED=${exported};${private}"
            "-DSTAMP=${stamp}" -P "${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake"
    DEPENDS ${files} "${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake"
    COMMENT "Checking the includes of ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE "${stamp}")
endfunction()

# For the files that include float16_target.h. With Zig, a `target` attribute cannot turn float16
# arithmetic on, so it is on for all that these files compile.
function(keel_float16_sources)
  if(KEEL_ZIG_TARGET MATCHES "^aarch64")
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -mcpu=baseline+fullfp16
                                SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# Sets `variable` to the folders whose headers the given targets offer. They must exist already, so
# components cannot depend on each other in a circle.
function(keel_exported_folders variable)
  set(folders "")
  foreach(target IN LISTS ARGN)
    get_target_property(exported ${target} KEEL_EXPORTED_FOLDERS)
    if(exported)
      list(APPEND folders ${exported})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(${variable} ${folders} PARENT_SCOPE)
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # CMake would name the header's source too, by a full path that ccache hashes.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

# Reading the standard library's headers is most of the time of compiling a typical file.
# This makes `target` of them and of any further headers that are given, for PRECOMPILED.
function(keel_precompile_standard_headers target)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/standard_headers.cc" CONTENT "")
  add_library(${target} OBJECT "${PROJECT_BINARY_DIR}/generated/standard_headers.cc")
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <bit> <chrono> <cmath> <cstring> <functional> <limits> <map>
    <memory> <mutex> <numeric> <optional> <span> <stdexcept> <string> <string_view>
    <unordered_map> <vector> ${ARGN})
  # A precompiled header holds the path of its build folder. So ccache must not store it, and must
  # hash this file in its place, or no two checkouts would share an object. It still hashes the
  # headers themselves.
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "")
  file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.pch.sum CONTENT "")
endfunction()

# All of libkeel, for it and for the tests that reach what it hides.
add_library(keel_objects INTERFACE)

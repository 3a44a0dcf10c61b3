# Settings for Keel's own targets, which must not reach the dependencies.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# Warnings fail scripts/lint, not the build, which must survive newer compilers.
# Contraction is off so that plain loops round alike on every machine; kernels ask for FMA by name.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -ffp-contract=off)
# A precompiled header serves only files that agree with it on this flag.
add_compile_options(-pthread)
include(CheckSymbolExists)
check_symbol_exists(ARG_MAX limits.h KEEL_HAS_ARG_MAX_MACRO)
if(KEEL_HAS_ARG_MAX_MACRO)
  add_compile_options("SHELL:-include \"${CMAKE_CURRENT_LIST_DIR}/without_arg_max.h\"")
endif()
if(ANDROID)
  # Phones with 16 KiB pages cannot load what an NDK before r28 aligns by default.
  add_link_options(LINKER:-z,max-page-size=16384)
endif()

# Templates leave many functions with the same instructions. GNU's linker cannot fold them.
include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:--icf=safe KEEL_LINKER_FOLDS_CODE)
if(KEEL_LINKER_FOLDS_CODE AND NOT KEEL_SANITIZE)
  add_link_options(LINKER:--icf=safe)
endif()

# Sets `variable` to the .cc files under the given folders of the current one.
function(keel_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Makes a shared library export only what the version script `map` names, and drop unused code.
# Further arguments are objects among its sources.
# Apple's linker takes no such script, and exports what is not hidden.
function(keel_export_only target map)
  cmake_path(ABSOLUTE_PATH map)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-dead_strip)
  elseif(WIN32)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${target}")
    get_target_property(linked ${target} LINK_LIBRARIES)
    keel_linked_files(files ${linked})
    set(files "$<FILTER:$<TARGET_OBJECTS:${target}>;${files};${ARGN},INCLUDE,.>")
    file(GENERATE OUTPUT "${stem}.objects" CONTENT "\"$<JOIN:${files},\"\n\">\"\n")
    add_custom_command(
      TARGET ${target} PRE_LINK
      COMMAND "${CMAKE_COMMAND}" "-DMAP=${map}" "-DFILES=${stem}.objects" "-DNM=${CMAKE_NM}"
              "-DOUTPUT=${stem}.def" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ListExports.cmake"
      VERBATIM)
    target_link_options(${target} PRIVATE "${stem}.def" LINKER:--gc-sections)
  else()
    target_link_options(${target} PRIVATE "LINKER:--version-script=${map}" LINKER:--gc-sections
                        $<$<NOT:${keel_is_sanitized}>:LINKER:--no-undefined>)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS "${map}")
  endif()
endfunction()

if(APPLE AND NOT CMAKE_HOST_APPLE)
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,) # CMake knows of run paths only on a Mac.
  set(CMAKE_SHARED_LIBRARY_RUNTIME_CXX_FLAG -Wl,-rpath,)
  set(CMAKE_EXECUTABLE_RUNTIME_CXX_FLAG -Wl,-rpath,)
endif()

# Once installed, `target` looks for libkeel in `folder`, which is relative to its own.
function(keel_find_libraries_in target folder)
  set(origin "$ORIGIN")
  if(APPLE)
    set(origin "@loader_path")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "${origin}/${folder}")
endfunction()

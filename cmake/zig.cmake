# Cross-compiles with Zig's Clang, which brings the C and C++ libraries of many systems.
# KEEL_ZIG_TARGET is one of Zig's targets, and the environment's KEEL_ZIG is the program `zig`.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES KEEL_ZIG_TARGET KEEL_ZIG_TOOLS)
string(REGEX MATCH "^([^-]+)-([a-z]+)" parts "${KEEL_ZIG_TARGET}")
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_MATCH_1})
set(zig_system ${CMAKE_MATCH_2})

# Zig would add debugging information, and checks for undefined behaviour at -O0.
set(zig_flags "-target ${KEEL_ZIG_TARGET} -g0 -fno-sanitize=undefined")
if(zig_system STREQUAL "linux")
  set(CMAKE_SYSTEM_NAME Linux)
elseif(zig_system STREQUAL "windows")
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_SYSTEM_PROCESSOR AMD64)
  set(CMAKE_CROSSCOMPILING_EMULATOR wine)
else()
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_SYSTEM_VERSION 22) # macOS 13
  set(CMAKE_SYSTEM_PROCESSOR arm64)
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON) # So that nothing changes a file after it is signed.
  set(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool-19 CACHE FILEPATH "")
  # As with Xcode, the C++ library then says from which version of the system each part exists.
  string(APPEND zig_flags " -U_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS"
         " -D_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=1 -Werror=unguarded-availability")
endif()

if(NOT KEEL_ZIG_TOOLS)
  if(NOT EXISTS "$ENV{KEEL_ZIG}")
    message(FATAL_ERROR "Set KEEL_ZIG to the path of zig, or use scripts/package")
  endif()
  if(zig_system STREQUAL "ios")
    get_filename_component(zig_folder "$ENV{KEEL_ZIG}" DIRECTORY)
    string(APPEND zig_flags " -idirafter ${zig_folder}/lib/libc/include/any-darwin-any")
  endif()
  set(zig "$ENV{KEEL_ZIG}")
  set(KEEL_ZIG_TOOLS "${CMAKE_BINARY_DIR}/zig" CACHE INTERNAL "")
  foreach(zig_command cc c++)
    configure_file("${CMAKE_CURRENT_LIST_DIR}/zig-compiler.in" "${KEEL_ZIG_TOOLS}/${zig_command}" @ONLY)
  endforeach()
endif()
set(CMAKE_C_COMPILER "${KEEL_ZIG_TOOLS}/cc")
set(CMAKE_ASM_COMPILER "${KEEL_ZIG_TOOLS}/cc")
set(CMAKE_CXX_COMPILER "${KEEL_ZIG_TOOLS}/c++")
foreach(tool AR NM OBJCOPY RANLIB STRIP)
  string(TOLOWER "llvm-${tool}-19" program)
  find_program(CMAKE_${tool} ${program} REQUIRED)
endforeach()
find_program(CMAKE_RC_COMPILER llvm-windres-19 REQUIRED)

set(CCACHE_BINARY OFF CACHE INTERNAL "") # XNNPACK would use it, but Zig has a cache of its own.

set(CMAKE_FIND_ROOT_PATH "${KEEL_ZIG_TOOLS}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

# The libraries of ToolLibraries.cmake, from pinned source.

# Compiles C files of a pinned library for the target keel_OWNER. `folder` has their headers.
function(keel_compile_pinned owner name folder)
  list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE patterns)
  file(GLOB sources ${patterns})
  add_library(keel_pinned_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  target_compile_options(keel_pinned_${name} PRIVATE -w)
  target_include_directories(keel_pinned_${name} SYSTEM PUBLIC "${folder}")
  target_link_libraries(keel_${owner} INTERFACE keel_pinned_${name})
endfunction()

keel_fetch_pinned(fmt
  POOL f/fmtlib/fmtlib_10.1.1+ds1.orig.tar.gz
  SHA256 7000f214d2628f04174822f8048c573f1608194408d7931121595a03f1c18a17
  GIT https://github.com/fmtlib/fmt.git REVISION 10.1.1)
keel_compile_pinned(fmt fmt "${fmt_SOURCE_DIR}/include" ../src/format.cc)
# Clang 20 and later refuse this version's checks of format strings. Other builds make them.
target_compile_definitions(keel_pinned_fmt PUBLIC FMT_CONSTEVAL=)

keel_fetch_pinned(utf8proc
  POOL u/utf8proc/utf8proc_2.9.0.orig.tar.gz
  SHA256 18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1
  GIT https://github.com/JuliaStrings/utf8proc.git REVISION v2.9.0)
keel_compile_pinned(utf8proc utf8proc "${utf8proc_SOURCE_DIR}" utf8proc.c)
target_compile_definitions(keel_pinned_utf8proc PUBLIC UTF8PROC_STATIC)

if(NOT KEEL_BUILD_CLI)
  return()
endif()

keel_fetch_pinned(cli11
  POOL c/cli11/cli11_2.4.1+ds.orig.tar.xz
  SHA256 0b8fbf2398875f15f30a675c7f412123a2aaa38df2863e991de72004fd5f1292
  GIT https://github.com/CLIUtils/CLI11.git REVISION v2.4.1)
target_include_directories(keel_cli11 SYSTEM INTERFACE "${cli11_SOURCE_DIR}/include")

keel_fetch_pinned(json
  POOL n/nlohmann-json3/nlohmann-json3_3.11.3.orig.tar.gz
  SHA256 0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406
  GIT https://github.com/nlohmann/json.git REVISION v3.11.3)
target_include_directories(keel_json SYSTEM INTERFACE "${json_SOURCE_DIR}/include")

keel_fetch_pinned(csv
  POOL libc/libcsv/libcsv_3.0.3+dfsg.orig.tar.gz
  SHA256 06fddfaca720a4be7603bad63eb1833bca5b6c5a69b42b1c518a02cda2a73aef
  GIT https://github.com/rgamble/libcsv.git REVISION b1d5212831842ee5869d99bc208a21837e4037d5)
keel_compile_pinned(csv csv "${csv_SOURCE_DIR}" libcsv.c)

keel_fetch_pinned(zlib
  POOL z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz
  SHA256 60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb
  GIT https://github.com/madler/zlib.git REVISION v1.3.1)
keel_compile_pinned(minizip minizip "${zlib_SOURCE_DIR}"
  adler32.c crc32.c inf*.c zutil.c contrib/minizip/ioapi.c contrib/minizip/unzip.c)
target_include_directories(keel_minizip SYSTEM INTERFACE "${zlib_SOURCE_DIR}/contrib")

if(KEEL_MEDIA)
  include(${CMAKE_CURRENT_LIST_DIR}/PinnedMediaLibraries.cmake)
endif()

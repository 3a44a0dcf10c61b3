set(KEEL_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's source, where no build of it is installed")
if(KEEL_GOOGLETEST_SOURCE)
  set(INSTALL_GTEST OFF)
  set(googletest_SOURCE_DIR "${KEEL_GOOGLETEST_SOURCE}")
  keel_add_project(googletest -O0)
else()
  find_package(GTest REQUIRED)
endif()

add_library(keel_allocation_counter OBJECT support/allocation_counter.cc)
target_include_directories(keel_allocation_counter PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(keel_allocation_counter PRIVATE $<${keel_is_sanitized}:KEEL_SANITIZE>)

# Unit tests link the library's objects, so they can reach what libkeel hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
list(FILTER sources EXCLUDE REGEX "/tests/tools/[^/]*$")
add_executable(keel_tests ${sources} kernels/gemm/emulated_avx_vnni.cc)
target_link_libraries(keel_tests PRIVATE
  keel_objects asmjit::asmjit cpuinfo pthreadpool XNNPACK keel_flatbuffers keel_allocation_counter GTest::gtest_main GTest::gmock)
target_compile_options(keel_tests PRIVATE -O0) # Compiling the tests takes longer than running them.
target_compile_definitions(keel_tests PRIVATE
  KEEL_EXAMPLE_MODEL="examples/bilstm.tflite" $<${keel_is_sanitized}:KEEL_SANITIZE>)
if(CMAKE_CROSSCOMPILING AND EXISTS /usr/include/simde)
  # Its headers suit any system, but lie among this one's.
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/include")
  file(CREATE_LINK /usr/include/simde "${CMAKE_CURRENT_BINARY_DIR}/include/simde" SYMBOLIC)
  target_include_directories(keel_tests SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/include")
endif()
add_test(NAME unit COMMAND keel_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

add_executable(keel_operator_table conformance/operator_table.cc)
target_link_libraries(keel_operator_table PRIVATE keel_objects)

add_executable(keel_run_for_target planner/run_for_target.cc)
target_link_libraries(keel_run_for_target PRIVATE keel_objects)
target_compile_options(keel_run_for_target PRIVATE -O0)

if(KEEL_BUILD_CLI)
  add_subdirectory(tools)
endif()
add_subdirectory(fuzz)
add_subdirectory(programs)

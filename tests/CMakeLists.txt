find_package(GTest REQUIRED)

# Unit tests link the library's objects, so they can reach what libkeel hides.
keel_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/operator_table.cc$")
add_executable(keel_tests ${sources})
target_link_libraries(keel_tests PRIVATE keel_objects keel_flatbuffers GTest::gtest_main GTest::gmock)
target_compile_options(keel_tests PRIVATE -O0) # Compiling the tests takes longer than running them.
target_compile_definitions(keel_tests PRIVATE
  KEEL_EXAMPLE_MODEL="examples/bilstm.tflite" $<$<BOOL:${KEEL_SANITIZE}>:KEEL_SANITIZE>)
add_test(NAME unit COMMAND keel_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

add_executable(keel_operator_table conformance/operator_table.cc)
target_link_libraries(keel_operator_table PRIVATE keel_objects)

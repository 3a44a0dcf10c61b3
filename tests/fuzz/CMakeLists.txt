# CONTRIBUTING.md describes the fuzzers. Both programs are built without sanitizers too, where only
# their seeded mode works.

# The mutator has the schema in a namespace of its own, with code that the library does without.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(schema "${PROJECT_SOURCE_DIR}/subgraph_builder/tflite/schema.fbs")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${schema}")
file(READ "${schema}" text)
string(REPLACE "namespace keel.tflite" "namespace keel.fuzz.fb" text "${text}")
file(CONFIGURE OUTPUT "${generated}/editable.fbs" CONTENT "${text}" @ONLY)
add_custom_command(
  OUTPUT "${generated}/editable_generated.h"
  COMMAND flatc --cpp --scoped-enums --gen-object-api --reflect-types --no-warnings
          -o "${generated}" "${generated}/editable.fbs"
  DEPENDS flatc "${generated}/editable.fbs")

keel_sources(sources driver)
add_library(keel_fuzz_driver OBJECT ${sources})
target_include_directories(keel_fuzz_driver PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(keel_fuzz_driver PUBLIC keel_headers)
if(keel_clang_runtimes)
  find_library(libfuzzer NAMES clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}
               HINTS "${keel_clang_runtimes}" REQUIRED)
  target_compile_definitions(keel_fuzz_driver PRIVATE KEEL_LIBFUZZER)
  target_link_libraries(keel_fuzz_driver PUBLIC "${libfuzzer}")
endif()

keel_sources(sources library)
add_executable(keel_fuzz_library ${sources} "${generated}/editable_generated.h")
target_include_directories(keel_fuzz_library SYSTEM PRIVATE "${generated}")
target_link_libraries(keel_fuzz_library PRIVATE keel_fuzz_driver keel_objects keel_flatbuffers)
set_source_files_properties(library/language.cc PROPERTIES COMPILE_DEFINITIONS
  KEEL_SAMPLE_DECODER="${PROJECT_SOURCE_DIR}/tests/data/formats/decoder.litertlm")
set_source_files_properties(library/precision.cc PROPERTIES COMPILE_DEFINITIONS
  KEEL_SAMPLE_LAYERS="${PROJECT_SOURCE_DIR}/tests/data/formats/layers.tflite")
# The mutator is not under test, and should take little of the fuzzer's time or the compiler's.
set_source_files_properties(library/model_edits.cc library/model_mutator.cc
  PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=all")

if(TARGET keel_cli)
  keel_sources(sources program)
  add_executable(keel_fuzz_program ${sources})
  target_link_libraries(keel_fuzz_program PRIVATE keel_fuzz_driver keel_tools_eval)
endif()

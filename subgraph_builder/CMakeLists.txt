set(generated "${PROJECT_BINARY_DIR}/generated")
set(schema_header "${generated}/subgraph_builder/tflite/schema_generated.h")
add_custom_command(
  OUTPUT "${schema_header}"
  COMMAND flatc --cpp --scoped-enums --no-warnings -o "${generated}/subgraph_builder/tflite"
          "${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs"
  DEPENDS flatc tflite/schema.fbs)

keel_sources(sources .)
add_library(keel_subgraph_builder STATIC ${sources} "${schema_header}")
target_include_directories(keel_subgraph_builder SYSTEM PUBLIC "${generated}")
target_link_libraries(keel_subgraph_builder PUBLIC keel_weights PRIVATE keel_flatbuffers XNNPACK)
keel_instrument_for_fuzzing(keel_subgraph_builder)

# XNNPACK's internal headers need its own include path and build options. One file includes them.
set_source_files_properties(xnnpack/internals.cc PROPERTIES
  COMPILE_OPTIONS "-isystem${xnnpack_SOURCE_DIR}/src"
  COMPILE_DEFINITIONS "$<TARGET_PROPERTY:XNNPACK,COMPILE_DEFINITIONS>")

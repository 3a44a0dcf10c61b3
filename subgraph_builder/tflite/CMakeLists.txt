set(generated "${PROJECT_BINARY_DIR}/generated")
set(schema_header "${generated}/subgraph_builder/tflite/schema_generated.h")
add_custom_command(
  OUTPUT "${schema_header}"
  COMMAND flatc --cpp --scoped-enums --reflect-names --no-warnings
          -o "${generated}/subgraph_builder/tflite" "${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs"
  DEPENDS flatc schema.fbs)

keel_component(tflite SMALL SUBFOLDERS options GENERATED "${schema_header}"
  PUBLIC keel_model keel_ops PRIVATE keel_flatbuffers keel_highway)
target_include_directories(keel_tflite SYSTEM PUBLIC "${generated}")

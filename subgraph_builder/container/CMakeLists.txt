set(generated "${PROJECT_BINARY_DIR}/generated")
set(header "${generated}/subgraph_builder/container/litertlm_generated.h")
add_custom_command(
  OUTPUT "${header}"
  COMMAND flatc --cpp --scoped-enums --no-warnings -o "${generated}/subgraph_builder/container"
          "${CMAKE_CURRENT_SOURCE_DIR}/litertlm.fbs"
  DEPENDS flatc litertlm.fbs)

keel_component(container SMALL GENERATED "${header}" PUBLIC keel_weights PRIVATE keel_flatbuffers)
target_include_directories(keel_container SYSTEM PRIVATE "${generated}")

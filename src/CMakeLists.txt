keel_sources(sources kernels codegen tuning runtime profile fallback api)
add_library(keel_objects OBJECT ${sources})
target_link_libraries(keel_objects
  PUBLIC keel_subgraph_builder keel_highway asmjit::asmjit pthreadpool cpuinfo)
target_compile_definitions(keel_objects PRIVATE KEEL_VERSION="${PROJECT_VERSION}")
keel_instrument_for_fuzzing(keel_objects)

add_library(keel SHARED)
add_library(keel::keel ALIAS keel)
target_link_libraries(keel PUBLIC keel_headers PRIVATE keel_objects)
set_target_properties(keel PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
if(NOT APPLE)
  # Only keel_* is exported, so that an app's own XNNPACK cannot clash with ours.
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map")
  target_link_options(keel PRIVATE "LINKER:--version-script=${exports}" LINKER:--gc-sections
                      LINKER:--build-id # The weight cache is keyed by it.

                      $<$<NOT:${keel_is_sanitized}>:LINKER:--no-undefined>)
  set_target_properties(keel PROPERTIES LINK_DEPENDS "${exports}")
endif()

add_subdirectory(tflite_c)

if(KEEL_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(KEEL_BUILD_CLI)
  add_subdirectory(cli)
endif()

keel_component(api SMALL PUBLIC keel_fallback keel_runtime PRIVATE keel_generate keel_jit keel_tflite)
target_compile_definitions(keel_api PRIVATE KEEL_VERSION="${PROJECT_VERSION}")

add_library(keel SHARED)
add_library(keel::keel ALIAS keel)
target_link_libraries(keel PUBLIC keel_headers PRIVATE keel_objects)
# For keel.hpp. A project in C alone has no C++ compiler to ask.
target_compile_features(keel INTERFACE "$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>")
set_target_properties(keel PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
# So that an app's own XNNPACK cannot clash with ours.
keel_export_only(keel exports.map)

if(CMAKE_OBJCOPY) # Xcode has none; LLVM's serves.
  keel_add_static_library(keel_static keel_objects keel_)
  add_library(keel::static ALIAS keel_static)
  target_link_libraries(keel_static PUBLIC keel_headers)
  set_target_properties(keel_static PROPERTIES OUTPUT_NAME keel EXPORT_NAME static)
endif()

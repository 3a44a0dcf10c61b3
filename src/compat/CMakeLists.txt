# Stand-ins for parts of LiteRT, on the public API.

# keel_compat_library(NAME) makes the shared library keel_NAME of the component NAME_objects. It
# exports what the folder's exports.map lists.
function(keel_compat_library name)
  set(target keel_${name})
  add_library(${target} SHARED $<TARGET_OBJECTS:${target}_objects>)
  add_library(keel::${name} ALIAS ${target})
  target_link_libraries(${target} PRIVATE keel_compat_common keel)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION 0 EXPORT_NAME ${name})
  keel_export_only(${target} exports.map $<TARGET_OBJECTS:${target}_objects>)
  if(NOT APPLE AND NOT WIN32)
    # Its calls of its own functions must not reach LiteRT's of the same names.
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic)
  endif()
endfunction()

add_subdirectory(common)
add_subdirectory(tflite_c)
add_subdirectory(delegate)

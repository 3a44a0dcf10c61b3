# Reports, evaluation, comparison and file reading, on the public API. They print nothing: each takes
# a struct of options and an Observer, and returns a result that has a to_text and a to_json.

keel_precompile_standard_headers(keel_tools_headers <set> <thread> <fmt/core.h>)
target_link_libraries(keel_tools_headers PRIVATE keel_fmt)

# keel_tool_component(NAME ...) is keel_component for the archive keel_tools_NAME.
function(keel_tool_component name)
  keel_component(tools_${name} OUTSIDE_LIBRARY ARCHIVE PRECOMPILED keel_tools_headers ${ARGN})
  keel_instrument_for_fuzzing(keel_tools_${name} COMPARISONS)
  # The time is spent in libkeel, so these are built quickly rather than well.
  target_compile_options(keel_tools_${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
endfunction()

# Tests and benchmarks use these three, which need only {fmt} and utf8proc, in every build.
add_subdirectory(common)
add_subdirectory(io)
add_subdirectory(report/peak)
if(KEEL_BUILD_CLI)
  foreach(component io/formats session tasks report compare eval check generate)
    add_subdirectory(${component})
  endforeach()
endif()

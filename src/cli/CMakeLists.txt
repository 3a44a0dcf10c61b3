find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

keel_sources(sources .)
add_executable(keel_cli ${sources})
set_target_properties(keel_cli PROPERTIES OUTPUT_NAME keel)
target_include_directories(keel_cli PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(keel_cli PRIVATE
  keel keel_highway CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

# The program's time is spent in the library, so it is built quickly rather than well.
target_compile_options(keel_cli PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
set_source_files_properties(base/command_line.cc PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(profile/peak_loops.cc PROPERTIES COMPILE_OPTIONS -O2)

keel_component(commands OUTSIDE_LIBRARY SUBFOLDERS commands PRECOMPILED keel_tools_headers
               PRIVATE keel_platform keel_tools_check keel_tools_eval keel_tools_generate keel_cli11)
# These only read arguments, so they are built quickly rather than well.
target_compile_options(keel_commands PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(keel_cli)
target_link_libraries(keel_cli PRIVATE keel_commands)
set_target_properties(keel_cli PROPERTIES OUTPUT_NAME keel)
if(WIN32)
  enable_language(RC)
  target_sources(keel_cli PRIVATE windows/keel.rc)
endif()
if(KEEL_STATIC_PROGRAM AND NOT APPLE) # There every program needs the system's libraries.
  target_link_options(keel_cli PRIVATE -static LINKER:--gc-sections)
endif()

# The compiled files of the wheel. scikit-build-core adds the Python sources; see pyproject.toml.

# A wheel cannot hold links, so the library's file must have the name that is looked for.
get_target_property(soversion keel SOVERSION)
set_target_properties(keel PROPERTIES VERSION ${soversion})
install(TARGETS keel LIBRARY DESTINATION keel/lib NAMELINK_SKIP)

keel_find_libraries_in(keel_python lib)
install(TARGETS keel_python LIBRARY DESTINATION keel)

if(TARGET keel_cli)
  keel_find_libraries_in(keel_cli ../lib)
  install(TARGETS keel_cli RUNTIME DESTINATION keel/bin)
endif()

# The compiled files of the wheel, as the component `wheel`. scikit-build-core adds the Python sources;
# see pyproject.toml.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME wheel)

# A wheel cannot hold links, so a library's file must have the name that is looked for.
get_target_property(soversion keel SOVERSION)
set_target_properties(keel PROPERTIES VERSION ${soversion})
set_property(TARGET keel_delegate PROPERTY VERSION)
set_property(TARGET keel_delegate PROPERTY SOVERSION)
keel_find_libraries_in(keel_delegate .)
install(TARGETS keel keel_delegate LIBRARY DESTINATION keel/lib NAMELINK_SKIP)

get_property(modules GLOBAL PROPERTY KEEL_PYTHON_MODULES)
foreach(module IN LISTS modules)
  keel_find_libraries_in(${module} lib)
  install(TARGETS ${module} LIBRARY DESTINATION keel)
endforeach()

if(TARGET keel_cli)
  keel_find_libraries_in(keel_cli ../lib)
  install(TARGETS keel_cli RUNTIME DESTINATION keel/bin)
endif()
keel_install_pinned_licences(keel/licenses)

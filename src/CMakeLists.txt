foreach(component threads kernels planner tuning profile runtime generate fallback api)
  add_subdirectory(${component})
endforeach()

# From here on, only the public API is in reach.
add_subdirectory(compat)

if(KEEL_BUILD_PYTHON)
  add_subdirectory(bindings/python)
endif()

if(KEEL_BUILD_JAVA)
  add_subdirectory(bindings/java)
endif()

if(KEEL_BUILD_CLI OR KEEL_BUILD_TESTS)
  add_subdirectory(tools)
endif()

if(KEEL_BUILD_CLI)
  add_subdirectory(cli)
endif()

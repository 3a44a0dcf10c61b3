keel_component(profile SMALL PUBLIC keel_tuning keel_model)
set_source_files_properties(saved_profile.cc PROPERTIES COMPILE_DEFINITIONS
  "KEEL_SYSTEM=\"${CMAKE_SYSTEM_NAME}\";KEEL_ARCHITECTURE=\"${CMAKE_SYSTEM_PROCESSOR}\"")

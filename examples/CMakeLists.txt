add_executable(example_run_model run_model.c)
target_link_libraries(example_run_model PRIVATE keel::keel)

add_executable(example_profile_model profile_model.cc)
target_link_libraries(example_profile_model PRIVATE keel::keel)

add_executable(example_tflite_c_api tflite_c_api.c)
target_link_libraries(example_tflite_c_api PRIVATE keel::tflite_c)

add_executable(example_guarded_app guarded_app.cc)
target_link_libraries(example_guarded_app PRIVATE keel::keel)

# An app outside Keel's build. The tests put the examples' sources beside this file.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES C)

if(KEEL_SOURCE)
  add_subdirectory("${KEEL_SOURCE}" keel EXCLUDE_FROM_ALL)
else()
  find_package(keel 0.1 REQUIRED)
endif()

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE keel::keel)

add_executable(tflite_c_api tflite_c_api.c)
target_link_libraries(tflite_c_api PRIVATE keel::tflite_c)

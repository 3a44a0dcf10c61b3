keel_sources(sources .)
add_library(keel_weights STATIC ${sources})
target_include_directories(keel_weights PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(keel_weights PUBLIC keel_headers PRIVATE keel_xxhash)

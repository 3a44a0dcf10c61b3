if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(intrinsics <immintrin.h>)
endif()
keel_precompile_standard_headers(keel_standard_headers ${intrinsics}) # For every component.
keel_precompile_standard_headers(keel_small_headers)
target_compile_options(keel_small_headers PRIVATE $<$<CONFIG:Release>:-Os>)
add_subdirectory(platform)

include("${PROJECT_SOURCE_DIR}/cmake/BuildDigest.cmake")
keel_generate_build_digest(build_digest_source)
keel_component(base GENERATED "${build_digest_source}" PUBLIC keel_platform PRIVATE keel_xxhash)

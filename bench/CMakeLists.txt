find_package(benchmark REQUIRED)

# Microbenchmarks link the library's objects, so they can reach what libkeel hides.
keel_sources(sources micro)
add_executable(keel_microbench ${sources})
target_link_libraries(keel_microbench PRIVATE keel_objects benchmark::benchmark_main)

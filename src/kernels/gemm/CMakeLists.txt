# Each subfolder holds the microkernels of one architecture. On any other, its files are empty.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
list(FILTER folders EXCLUDE REGEX "\\.")
keel_component(gemm PUBLIC keel_common SUBFOLDERS ${folders})
keel_float16_sources(arm/float16_tiles.cc)

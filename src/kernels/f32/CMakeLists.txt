keel_component(f32 PUBLIC keel_gemm keel_jit SUBFOLDERS float16)
keel_float16_sources(float16/elementwise.cc float16/tiles.cc)

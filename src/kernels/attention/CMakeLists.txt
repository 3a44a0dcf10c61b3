keel_component(attention PUBLIC keel_gemm PRIVATE keel_jit SUBFOLDERS decoder)

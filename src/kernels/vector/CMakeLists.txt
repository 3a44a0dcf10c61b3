keel_component(vector PUBLIC keel_common PRIVATE keel_jit)
# Clang would turn its single loads into a gather instruction, which is far slower on Ice Lake.
set_source_files_properties(gather.cc PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)

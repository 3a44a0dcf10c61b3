keel_component(planner
  PUBLIC keel_kernels keel_xnnpack
  PRIVATE keel_attention keel_f32 keel_jit keel_movement keel_quantized keel_recurrent
          keel_reference keel_rows keel_vector)

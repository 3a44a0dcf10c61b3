keel_component(runtime SUBFOLDERS control padding precision
  PUBLIC keel_planner keel_profile keel_rows keel_stage keel_xnnpack
  PRIVATE keel_common keel_highway keel_jit)

keel_component(tuning PUBLIC keel_kernels keel_model)

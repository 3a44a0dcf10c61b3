keel_component(tuning SMALL PUBLIC keel_kernels keel_model)

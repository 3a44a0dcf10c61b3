keel_component(passes SMALL PUBLIC keel_ops)

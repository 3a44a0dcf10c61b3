keel_component(generate PUBLIC keel_runtime)

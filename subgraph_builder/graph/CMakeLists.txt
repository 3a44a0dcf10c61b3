keel_component(graph PUBLIC keel_weights PRIVATE keel_highway)

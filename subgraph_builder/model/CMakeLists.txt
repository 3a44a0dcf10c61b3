keel_component(model SMALL PUBLIC keel_container keel_graph)

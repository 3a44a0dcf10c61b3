keel_component(model PUBLIC keel_container keel_graph)

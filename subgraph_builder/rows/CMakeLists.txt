keel_component(rows PUBLIC keel_passes)

keel_component(rows SMALL PUBLIC keel_passes)

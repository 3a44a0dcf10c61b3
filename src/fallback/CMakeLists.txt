keel_component(fallback SMALL PUBLIC keel_runtime PRIVATE keel_highway)

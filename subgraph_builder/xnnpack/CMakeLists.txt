keel_component(xnnpack SMALL PUBLIC keel_ops PRIVATE XNNPACK keel_highway)

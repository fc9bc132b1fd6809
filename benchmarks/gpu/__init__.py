"""`make gpu-check`, and the bundle that lets it run on a machine without a network."""

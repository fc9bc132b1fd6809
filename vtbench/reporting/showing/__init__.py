"""The pictures of `vtbench show`. A `Scene` says what to draw; `sheet` makes a figure of it, and `film` a video."""

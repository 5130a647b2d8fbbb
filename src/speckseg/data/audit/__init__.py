"""Read a whole data set once, to find its problems and measure it."""

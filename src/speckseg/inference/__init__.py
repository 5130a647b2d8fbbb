"""The model folder, the runtimes, tiling and post-processing."""

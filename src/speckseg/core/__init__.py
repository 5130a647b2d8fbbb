"""What every layer builds on: images, grids, lesions, errors, storage and progress."""

"""The cache, sampler, augmentation, losses, schedule and loop."""

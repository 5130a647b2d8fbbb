"""Training beside the work, and what the person learns from it."""

"""Draw training patches."""

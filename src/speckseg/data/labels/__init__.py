"""What mask values mean, and the class maps that follow."""

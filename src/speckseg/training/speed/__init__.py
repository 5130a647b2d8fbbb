"""What makes a step faster and leaves its meaning as it is."""

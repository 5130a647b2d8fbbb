"""Find how two images of one patient lie to each other, whatever their contrasts, and check the result."""

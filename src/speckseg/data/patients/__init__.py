"""Which cases are of one patient."""

"""Named sets of plan values, which a user asks for in place of the rules."""

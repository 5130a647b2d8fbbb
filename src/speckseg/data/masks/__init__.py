"""The values that a mask file holds, however it encodes them."""

"""The reversible way from an image to the network's working grid."""

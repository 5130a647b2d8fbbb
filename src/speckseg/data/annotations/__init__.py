"""What labelling tools export: shapes on 2D images, one module for each format."""

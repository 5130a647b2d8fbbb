"""Which of a study's series a model takes."""

"""From probabilities to candidates, to scored candidates, to kept lesions, and the calibration of that."""

"""Prediction: tiling, test-time augmentation, video and the prediction folder."""

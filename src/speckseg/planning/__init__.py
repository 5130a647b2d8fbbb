"""Measure a data set, derive a plan from it, and preprocess reversibly."""

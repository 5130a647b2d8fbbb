"""Lesions over time: between a patient's visits, and through a video."""

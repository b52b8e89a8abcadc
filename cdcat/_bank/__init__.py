"""Profiles, the Q-matrix, the response models and the item bank."""

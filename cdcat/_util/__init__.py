"""Plumbing that knows nothing of tests: option checks, labels and the disk."""

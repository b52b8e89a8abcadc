"""The kernels: arrays in, arrays out. Each compiled module has a NumPy twin."""

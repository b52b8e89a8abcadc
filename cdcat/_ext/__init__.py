"""The kernels: arrays in, arrays out. docs/kernels.md says where NumPy defines each."""

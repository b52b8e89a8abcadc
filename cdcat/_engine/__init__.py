"""Everything between a bank with a design and the kernels, written once for both back ends."""

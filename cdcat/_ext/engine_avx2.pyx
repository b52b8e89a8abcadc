"""`engine.pyx`, built for avx2."""

include "engine.pyx"

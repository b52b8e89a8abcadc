"""`engine.pyx`, built for avx512."""

include "engine.pyx"

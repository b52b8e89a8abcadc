"""Which vector instructions this processor has. Built only on x86-64."""

# The builtin takes nothing but a string literal, so each call is spelled out as a C name.
cdef extern from *:
    const bint AVX2 '__builtin_cpu_supports("avx2")'
    const bint FMA '__builtin_cpu_supports("fma")'
    const bint AVX512F '__builtin_cpu_supports("avx512f")'
    const bint AVX512DQ '__builtin_cpu_supports("avx512dq")'
    const bint AVX512BW '__builtin_cpu_supports("avx512bw")'
    const bint AVX512VL '__builtin_cpu_supports("avx512vl")'


def instruction_sets():
    """Return the usable instruction sets, best first."""
    usable = []
    if AVX512F and AVX512DQ and AVX512BW and AVX512VL:
        usable.append("avx512")
    if AVX2 and FMA:
        usable.append("avx2")
    return usable

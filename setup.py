"""Build the Cython kernels. They are optional: without a compiler cdcat runs on NumPy."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# A kernel module `name_avx2.pyx` is `name.pyx` built for that instruction set.
INSTRUCTION_SETS = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mfma"],
}
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
X86 = PLATFORM.endswith("x86_64") and not MSVC
CHECKED = os.environ.get("CDCAT_CHECKED_BUILD") == "1"

# clang must accept these too: it ignores a --param, but fails on an unknown -f.
GCC_FLAGS = [
    "-O3",
    "-g0",
    "-fno-trapping-math",
    # gcc vectorises a short fixed-length loop well only if it has not unrolled it first.
    "--param=max-completely-peel-times=4",
]
ENGINE_FLAGS = [
    # The engine meets no NaN or infinity, so a maximum can be one vector instruction.
    "-ffinite-math-only",
    "-fno-signed-zeros",
    "--param=unroll-jam-max-unroll=1",  # or running sums leave the registers
    # Its inline helpers are written to be specialised by their constant arguments.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]


def extensions() -> list[Extension]:
    found = []
    for source in sorted(Path("cdcat/_ext").glob("*.pyx")):
        kernel, _, variant = source.stem.partition("_")
        if X86 or not (variant or kernel == "cpu"):
            flags = GCC_FLAGS + INSTRUCTION_SETS.get(variant, [])
            flags += ENGINE_FLAGS if kernel == "engine" else []
            name, paths = f"cdcat._ext.{source.stem}", [source.as_posix()]
            found.append(Extension(name, paths, extra_compile_args=[] if MSVC else flags))
    return found


modules = cythonize(
    extensions(),
    build_dir="build/checked" if CHECKED else "build/cython",
    compiler_directives={
        "language_level": 3,
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
    },
)
for module in modules:
    module.optional = True  # cythonize resets it

setup(ext_modules=modules, options={"build_ext": {"parallel": os.cpu_count()}})

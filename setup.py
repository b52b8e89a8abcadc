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

# gcc vectorises a short fixed-length loop well only if it has not unrolled it first.
GCC_FLAGS = ["-O3", "-g0", "-fno-trapping-math", "--param=max-completely-peel-times=4"]


def extensions() -> list[Extension]:
    found = []
    for source in sorted(Path("cdcat/_ext").glob("*.pyx")):
        vector_flags = INSTRUCTION_SETS.get(source.stem.rpartition("_")[2], [])
        if X86 or not (vector_flags or source.stem == "cpu"):
            flags = [] if MSVC else GCC_FLAGS + vector_flags
            name = f"cdcat._ext.{source.stem}"
            found.append(Extension(name, [source.as_posix()], extra_compile_args=flags))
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

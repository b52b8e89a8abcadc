"""The choice between the compiled kernels and their NumPy twin."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from cdcat._util.options import one_of
from cdcat.errors import CdcatError


def backend() -> str:
    """Return "compiled" or "numpy". The environment variable CDCAT_BACKEND insists on one."""
    wanted = os.environ.get("CDCAT_BACKEND")
    if not wanted:
        return "compiled" if _built("engine") else "numpy"
    wanted = one_of(wanted, "CDCAT_BACKEND", ("compiled", "numpy"))
    if wanted == "compiled" and not _built("engine"):
        raise CdcatError(
            "CDCAT_BACKEND=compiled, but the extension was not built; "
            "install a C compiler and reinstall cdcat"
        )
    return wanted


def instruction_set() -> str:
    """Return the compiled kernels' vector instructions: "avx512", "avx2" or "baseline".

    The environment variable CDCAT_INSTRUCTIONS insists on one that the processor has.
    """
    usable = _usable_instruction_sets()
    wanted = os.environ.get("CDCAT_INSTRUCTIONS")
    return one_of(wanted, "CDCAT_INSTRUCTIONS", usable) if wanted else usable[0]


def kernels(name: str) -> Any:
    """Return the kernel module `name` in its best build for this machine, or its twin."""
    if backend() == "numpy":
        return import_module(f"cdcat._ext.{name}_twin")
    vectorised = f"{name}_{instruction_set()}"
    return import_module(f"cdcat._ext.{vectorised if _built(vectorised) else name}")


@cache
def _built(module: str) -> bool:
    return find_spec(f"cdcat._ext.{module}") is not None


@cache
def _usable_instruction_sets() -> tuple[str, ...]:
    supported = import_module("cdcat._ext.cpu").instruction_sets() if _built("cpu") else []
    return (*(name for name in supported if _built(f"engine_{name}")), "baseline")

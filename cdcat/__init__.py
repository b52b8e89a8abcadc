"""Cognitive diagnosis computerized adaptive testing."""

import lazy_loader

# `__init__.pyi` lists the exports. Each loads on first use, so a program pays only for its own.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

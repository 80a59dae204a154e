"""Repeated symbols, such as marsh tufts, and the areas that they fill."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

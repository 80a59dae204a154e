"""Buildings on Sanborn fire-insurance sheets: footprints, material, use and stories, and a 3D model."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Line networks: labels from misaligned vectors (ALG), and a model that traces them (LDTR)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

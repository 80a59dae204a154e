from .basemap import BasemapView as BasemapView
from .georeferencer import Georeferencer as Georeferencer
from .inspector import LabelInspector as LabelInspector
from .seed_labeler import SeedLabeler as SeedLabeler
from .viewer import show as show

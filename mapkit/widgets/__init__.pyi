from .basemap import BasemapView as BasemapView
from .gallery import SymbolGallery as SymbolGallery
from .georeferencer import Georeferencer as Georeferencer
from .inspector import LabelInspector as LabelInspector
from .seed_labeler import SeedLabeler as SeedLabeler
from .time_slider import TimeSlider as TimeSlider
from .viewer import show as show

from .box_files import examples as examples
from .box_files import read_boxes as read_boxes
from .box_files import write_boxes as write_boxes
from .box_files import write_examples as write_examples
from .model import RegionModel as RegionModel
from .model import train as train
from .presets import PRESETS as PRESETS
from .rendering import render as render

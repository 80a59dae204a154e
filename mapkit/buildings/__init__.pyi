from .model import BuildingModel as BuildingModel
from .model import default_model as default_model
from .model import train as train
from .presets import PRESETS as PRESETS
from .scene import Scene as Scene
from .scoring import color_scores as color_scores
from .scoring import scores as scores

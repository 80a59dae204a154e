from .alignment import align as align
from .alignment import align_mask as align_mask
from .level_set import LevelSet as LevelSet
from .model import LineModel as LineModel
from .model import train as train
from .presets import PRESETS as PRESETS
from .snapping import snap as snap

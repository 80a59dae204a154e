from .alignment import align as align
from .alignment import align_mask as align_mask
from .fitting import train as train
from .level_set import LevelSet as LevelSet
from .model import LineModel as LineModel
from .presets import PRESETS as PRESETS
from .presets import LinePreset as LinePreset

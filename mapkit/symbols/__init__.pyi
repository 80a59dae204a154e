from .collecting import collect as collect
from .model import SymbolModel as SymbolModel
from .model import train as train
from .negatives import with_negatives as with_negatives
from .outlining import outline as outline
from .presets import PRESETS as PRESETS

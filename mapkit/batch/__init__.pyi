from .outcomes import results as results
from .running import run as run

"""Speech recognition with weighted finite-state transducers.

The public names load when they are first used, so that a command imports only what it needs.
``__init__.pyi`` lists them.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

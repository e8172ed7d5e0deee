"""Classes known only by their attributes: classifiers, and the limit of what they can promise."""

import lazy_loader

# The names in __init__.pyi load on first use, as scikit-learn takes longer than most bounds do.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

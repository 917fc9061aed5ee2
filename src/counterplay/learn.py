"""For research: training and scoring models, their data, and the papers' reproductions."""

import lazy_loader

from counterplay.core.extras import importable

# The public names are listed in learn.pyi, whose imports start from the package.
__getattr__, _, __all__ = lazy_loader.attach_stub("counterplay", __file__)
__all__ = importable(
    __all__,
    predict_decoy="torch",
    score_decoy_model="torch",
    train_decoy_model="pytorch_optimizer",
    train_gcdq="sklearn",
    train_generator="sklearn",
)


def __dir__() -> list[str]:
    return __all__

"""How well a fresh classifier tells generated graphs from real ones."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from counterplay.core.arrays import Floats
from counterplay.core.estimates import Estimate, pair_estimate
from counterplay.graphs.space import Graphs, Space
from counterplay.graphs.training_data import Examples

FOLDS = 5
FEWEST_GRAPHS = 100  # a side. With fewer, the trees cannot split, and any two samples look alike.


def classifier_auc(space: Space, real: Examples, generated: Examples) -> Estimate | None:
    """Cross-validated, with each source's graphs in one fold. None with too few graphs or sources."""
    if any(side.graphs.total < FEWEST_GRAPHS or len(set(side.sources)) < FOLDS for side in (real, generated)):
        return None
    features = np.concatenate([_features(space, side.graphs) for side in (real, generated)])
    is_real = np.arange(len(features)) < real.graphs.total
    groups = np.append(2 * real.sources, 2 * generated.sources + 1)
    scores = cross_val_predict(
        HistGradientBoostingClassifier(early_stopping=False, random_state=0),
        features,
        is_real,
        groups=groups,
        cv=StratifiedGroupKFold(FOLDS),
        method="decision_function",
    )
    wins = (np.sign(scores[is_real, None] - scores[~is_real]) + 1) / 2
    return pair_estimate(wins, real.sources, generated.sources)


def _features(space: Space, graphs: Graphs) -> Floats:
    """Technique and tactic indicators, sorted degrees, and depth."""
    edges = graphs.edges
    tactics = (space.tactics_in(graphs)[..., None] == np.arange(space.tactics)).any(1)
    ends, depth = np.ones(edges.shape[:2], np.bool_), np.zeros(graphs.total)
    for _ in range(graphs.size - 1):
        ends = (ends[:, :, None] & edges).max(1)
        depth += ends.any(1)
    degrees = (np.sort(edges.sum(side), 1) for side in (1, 2))
    return np.column_stack([space.techniques_in(graphs), tactics, *degrees, depth])

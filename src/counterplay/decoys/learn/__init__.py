"""Graph neural networks that place one decoy in the game of path reward."""

from counterplay.core.extras import require_extra

require_extra("learn", "torch")

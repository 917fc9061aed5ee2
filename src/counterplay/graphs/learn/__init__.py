"""Training for the generators of attack graphs, and the paper's networks."""

from counterplay.core.extras import require_extra

require_extra("learn", "torch")
require_extra("learn", "sklearn")

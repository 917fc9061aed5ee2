"""DQN and PPO, by Stable-Baselines3. These need the extra `learn`."""

from counterplay.core.extras import require_extra

require_extra("learn", "stable_baselines3")

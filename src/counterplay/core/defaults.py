"""Defaults that the API and the CLI share. It imports nothing, which keeps `--help` quick."""

SEED = 0
OUT = "counterplay-report"
DEMO_OUT = "counterplay-demo"
REPRODUCE_OUT = "counterplay-reproduced"

AWARENESS = 0.5
FIX_BUDGET = 10
FIX_TO = 0.8

EPISODES = 1_000_000
MAX_STEPS = 10_000
FINAL_EPISODES = 4_000_000
ROLLOUTS = 64
ROUNDS = 6
MAX_STATES = 1_000_000
BRANCHES = 5
SUCCESS = 0.7
GIVE_UP = 0.05
BLOCK = 0.8
MONITORING = 10

DECOYS = 3

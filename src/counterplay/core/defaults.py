"""Defaults that the API and the CLI share. It imports nothing, which keeps `--help` quick."""

SEED = 0
OUT = "counterplay-report"
EXPORTS = ("exposure.layer.json", "fix-first.layer.json", "worst-chain.flow.json", "tickets.csv")
DEMO_OUT = "counterplay-demo"
REPRODUCE_OUT = "counterplay-reproduced"

ATTACK_INDEX_URL = "https://raw.githubusercontent.com/mitre-attack/attack-stix-data/master/index.json"
CAPEC_URL = "https://raw.githubusercontent.com/mitre/cti/master/capec/2.1/stix-capec.json"

AWARENESS = 0.15
FIX_BUDGET = 10
LAST_LINE_BUDGET = 5
NEXT_TESTS = 10
NOVELTY = 0.15
GRAPH_NODES, GRAPHS, STEALTH = 6, 10, 0.7
EVALUATED_GRAPHS, PAIRED_GRAPHS = 1000, 176  # as in the paper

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
CAPEC_DETECTION = 0.3  # CAPEC has no figure for the chance that an attempt raises an alert.
EPISODES_A_PATTERN = 100_000

DECOYS = 3
CAPTURE = 10.0
ESCAPE = 5.0
ATTACK_COST = 1.0
PLACEMENT_COST = 2.0
LOWEST_VALUE, HIGHEST_VALUE = 1.0, 10.0
FICTITIOUS_ROUNDS = 100_000
TOPOLOGY_NODES, TOPOLOGY_GAMES = (15, 45), 64

ROUNDS_MODEL, LAYERED_MODEL = (16, 20), (32, 4)  # width and layers
MODEL_EPOCHS, MODEL_BATCH = 5, 128
MODEL_EMA = 0.995

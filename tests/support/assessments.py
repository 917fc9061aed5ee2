from pathlib import Path

import msgspec

STORED = Path(__file__).parents[1] / "stored"


def as_first_model(assessment, unseen=0.001):
    """As if the first chain model had made it, with that model's far lower figure."""
    chains = msgspec.structs.replace(
        assessment.chains, model=1, unseen=unseen, unseen_low=None, unseen_high=None
    )
    return msgspec.structs.replace(assessment, chains=chains)

import subprocess
import sys

OPTIONAL = ["pettingzoo", "torch", "stable_baselines3", "sklearn", "pytorch_optimizer", "matplotlib", "dask"]
SCRIPT = f"""
import pydoc, sys
sys.modules.update(dict.fromkeys({OPTIONAL}))
import counterplay as cp
from counterplay import *
from counterplay.learn import *
print(NetEnv.__name__, read_flows.__name__, "NetParallelEnv" in dir(cp))
pages = [pydoc.plain(pydoc.render_doc(at)) for at in (cp, cp.learn)]
print("network: Network" in pages[0], "read_flows(paths" in pages[1])
for at, name in (cp, "NetParallelEnv"), (cp, "NetVecEnv"), (cp.learn, "train_gcdq"):
    try:
        getattr(at, name)
    except InputError as error:
        print(*str(error).split()[:3], str(error).split()[-1])
"""


def test_without_the_extras_only_their_own_names_are_refused():
    ended = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ended.stdout.splitlines() == [
        "NetEnv read_flows False",
        "True True",
        "this needs pettingzoo. '.[pettingzoo]'",
        "this needs stable_baselines3. '.[learn]'",
        "this needs torch. '.[learn]'",
    ], ended.stderr

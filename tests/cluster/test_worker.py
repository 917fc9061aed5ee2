import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO

from counterplay.core.cluster import worker as cluster_worker


def test_threads_that_start_together_unpickle_the_inputs_once(monkeypatch):
    pickled, loads, arrivals, second_came = pickle.dumps(abs), pickle.loads, [], threading.Event()

    def slowly(content):
        if content == pickled:
            arrivals.append(threading.get_ident())
            if len(arrivals) > 1:
                second_came.set()
            second_came.wait(0.5)  # As an import does on a new worker, this lets the other thread run.
        return loads(content)

    monkeypatch.setattr(pickle, "loads", slowly)
    needs = cluster_worker.Requirements(cluster_worker.code_checksum(), ())
    run_batch = partial(cluster_worker.run_batch, needs, None, BytesIO(pickled))
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(run_batch, [pickle.dumps([-1]), pickle.dumps([-2])]))
    assert ([loads(answer).results for answer in answers], len(arrivals)) == ([[1], [2]], 1)

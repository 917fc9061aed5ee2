"""A real Dask scheduler and its workers, as processes on the loopback address, and work to give them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import counterplay

# Dask serves HTTP on every interface, even with no dashboard, unless it is given an address for that too.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
PATHS = [Path(counterplay.__file__).parents[1], Path(__file__).parents[2]]
PATIENCE_SECONDS = 60


def eventually(probe):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, "the cluster did not get there"
        time.sleep(0.02)
    return found


class Processes:
    """Each runs in `empty`, which shows if it writes a file."""

    def __init__(self, folder):
        self.folder, self.empty, self.started, self.workers = folder, folder / "empty", [], []
        self.no_counterplay = folder / "hiding"  # The scheduler needs none.
        for new in (self.empty, self.no_counterplay):
            new.mkdir()
        absent = """raise ModuleNotFoundError("No module named 'counterplay'", name="counterplay")"""
        (self.no_counterplay / "counterplay.py").write_text(absent)

    def __enter__(self):
        file = self.folder / "scheduler.json"
        options = "--port", "0", "--scheduler-file", file
        self.scheduler, _ = self._start("dask_scheduler", *options, first_on_path=self.no_counterplay)
        try:
            eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        except AssertionError:
            self.__exit__()
            raise
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self.started:
            self.kill(process)

    def have_workers(self, count, *, threads=2, first_on_path=None):
        options = "--no-nanny", "--nthreads", str(threads), "--local-directory", self.folder / "spill"
        new = [
            self._start("dask_worker", self.address, *options, first_on_path=first_on_path)
            for _ in range(count - len(self.workers))
        ]
        for worker, log in new:
            eventually(lambda log=log: "Registered to" in log.read_text())
            self.workers.append(worker)

    def kill(self, process):
        process.kill()
        process.wait()
        self.workers = [worker for worker in self.workers if worker is not process]

    def _start(self, program, *arguments, first_on_path=None):
        paths = os.pathsep.join(map(str, filter(None, [first_on_path, *PATHS])))
        # No Dask setting of the developer's, and another number of threads than most clients have.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("DASK_")}
        environment |= {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
        # Or Dask may take shared inputs from a worker that is idle for a moment, and send them again.
        environment["DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START"] = "False"
        command = [sys.executable, "-m", f"distributed.cli.{program}", *arguments, *LOOPBACK]
        log = self.folder / f"{len(self.started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=self.empty, env=environment, stdout=output, stderr=output)
        self.started.append(process)
        return process, log


class Stop(Exception):
    pass


class Shared:
    """An input that counts how often its process has unpickled it."""

    arrivals = 0

    def __reduce__(self):
        return _arrive, ()


def _arrive():
    Shared.arrivals += 1
    return Shared()


def where(_shared, item, _stop):
    return item, os.getpid(), Shared.arrivals


def nap(seconds, _progress):
    started = time.monotonic()
    time.sleep(seconds)
    return os.getpid(), started, time.monotonic()


def stall_in(process, _case, _progress):
    time.sleep(PATIENCE_SECONDS if os.getpid() == process else 0)
    return os.getpid()


def meet(folder, _progress):
    """Ends only once two processes are in it."""
    if folder:
        (folder / str(os.getpid())).touch()
        eventually(lambda: len(list(folder.iterdir())) == 2)
    return os.getpid()


def refuse(item, _stop):
    raise counterplay.InputError(f"item {item} is bad.")

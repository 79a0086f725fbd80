"""Measure in a fresh process, so that its peak memory is one job's alone, and keep each measurement.

Run as a script, this starts the command in its arguments and prints what that cost. A process inherits its
parent's peak memory, so commands are started from this small one.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

RESULTS = Path("benchmark-results")


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb(whose: int = resource.RUSAGE_SELF) -> float:
    """The most memory that this process has held."""
    return resource.getrusage(whose).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def kept(name: str, again: bool, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The measurement called `name`, made now unless an earlier run left it."""
    record = RESULTS / f"{name}.json"
    if again or not record.exists():
        print(f"Measuring {name}", file=sys.stderr)
        RESULTS.mkdir(exist_ok=True)
        record.write_text(json.dumps(measure()))
    return json.loads(record.read_text())


def command_cost(*arguments: Any) -> dict[str, Any]:
    """Seconds, CPU seconds and peak memory of ``python ARGUMENTS``, from its start to its exit."""
    launch = [sys.executable, __file__, sys.executable, *map(str, arguments)]
    done = subprocess.run(launch, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(launch[2:])} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def show(rows: list[dict[str, Any]]) -> None:
    import pandas as pd

    print(pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.3f}".format))


if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = {"seconds": seconds, "cpu_seconds": used.ru_utime + used.ru_stime}
    print(json.dumps(cost | {"peak_gb": peak_gb(resource.RUSAGE_CHILDREN)}))
    sys.exit(status)

"""Measure in a fresh process, so that its peak memory is one job's alone, and keep each measurement.

Run as a script, this starts a command and prints what that cost. A process inherits its parent's peak
memory, so commands are started from this small one.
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
    """The function's result, from a process of its own."""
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


def process_cost(command: list[str], limit: float | None = None) -> dict[str, Any]:
    """A command's `seconds`, `cpu_seconds` and `peak_gb`, and if it did not succeed, why it `failed`."""
    request = json.dumps({"command": command, "limit": limit})
    return json.loads(subprocess.check_output([sys.executable, __file__, request]))


def show(rows: Any) -> None:
    import pandas as pd

    print(pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.3f}".format))


def _cost_of_child(command: list[str], limit: float | None) -> dict[str, Any]:
    failure = None
    start = time.perf_counter()
    try:
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=limit, check=True)
    except subprocess.TimeoutExpired:
        failure = "unfinished"
    except subprocess.CalledProcessError as error:
        last_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        failure = f"exit {error.returncode}: {last_line[:80]}"
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": used.ru_utime + used.ru_stime,
        "peak_gb": peak_gb(resource.RUSAGE_CHILDREN),
    }
    return cost if failure is None else cost | {"failed": failure}


if __name__ == "__main__":
    print(json.dumps(_cost_of_child(**json.loads(sys.argv[1]))))

"""Time `graphfill.read` on a large random edge list, in a fresh process, and report its peak memory.

python benchmarks/reading.py --edges 10000000 --ids text
python benchmarks/reading.py --edges 100000000 --ids integer
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

MEASURE = """
import resource, sys, time
start = time.perf_counter()
import graphfill
graph = graphfill.read(sys.argv[1])
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
print(f"{graph.n_nodes:,} nodes, {graph.n_edges:,} edges: {seconds:.1f} s "
      f"({usage.ru_utime + usage.ru_stime:.1f} CPU s), peak {usage.ru_maxrss * 1024 / 1e9:.2f} GB")
"""


def write_edges(path: Path, n_edges: int, text_ids: bool) -> None:
    """Uniformly random edges among a tenth as many nodes."""
    rng = np.random.default_rng(0)
    schema = pa.schema(dict.fromkeys(["source", "target"], pa.string()))
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for start in range(0, n_edges, 10**6):
            ends = rng.integers(0, n_edges // 10, (2, min(10**6, n_edges - start)))
            columns = [pa.array(end).cast(pa.string()) for end in ends]
            if text_ids:
                columns = [pc.binary_join_element_wise("customer", column, "-") for column in columns]
            writer.write_table(pa.table(columns, schema=schema))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--edges", type=int, default=10**7)
    parser.add_argument("--ids", choices=["text", "integer"], default="text")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        write_edges(path, arguments.edges, arguments.ids == "text")
        print(f"{path.stat().st_size / 1e6:,.0f} MB of CSV", flush=True)
        subprocess.run([sys.executable, "-c", MEASURE, path], check=True)


if __name__ == "__main__":
    main()

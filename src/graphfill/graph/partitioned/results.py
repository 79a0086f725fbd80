"""A table of results that a cluster's workers make on demand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

if TYPE_CHECKING:
    from distributed import Future

    from graphfill.compute.dask.workers import Workers


@dataclass(frozen=True)
class PartitionedTable:
    """A table with a row per node, which a cluster's workers make on demand, a few rows at a time.

    Write it with `graphfill.write_partitioned`, or iterate to fetch each partition as an Arrow table.
    Each partition that has rows is made by calling `runs` on its `arguments`.
    """

    workers: "Workers"
    runs: Callable[..., Iterable[pa.Table]]
    arguments: dict[int, Sequence[Any]]

    @property
    def n_partitions(self) -> int:
        return len(self.arguments)

    def submit(self, part: int, function: Callable[[Iterable[pa.Table]], Any]) -> "Future":
        """Start a task that gives one partition's runs of rows to `function`."""
        return self.workers.submit(part, _consume, function, self.runs, *self.arguments[part])

    def __iter__(self) -> Iterator[pa.Table]:
        for part in self.arguments:
            yield from self.workers.fetch([self.submit(part, pa.concat_tables)])

    def to_dask(self) -> Any:
        """The table as a Dask DataFrame."""
        import dask.dataframe

        return dask.dataframe.from_delayed([self.submit(part, _frame) for part in self.arguments])


def _consume(function: Callable[..., Any], runs: Callable[..., Iterable[pa.Table]], *arguments: Any) -> Any:
    return function(runs(*arguments))


def _frame(runs: Iterable[pa.Table]) -> pd.DataFrame:
    return pa.concat_tables(runs).to_pandas(types_mapper=pd.ArrowDtype)

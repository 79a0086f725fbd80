"""`graphfill predict`."""

import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphfill
from graphfill.cli.cluster import write_clusters
from graphfill.cli.embed import write_embedding
from graphfill.cli.fill_flags import FillFlags
from graphfill.cli.fill_output import FillOutput
from graphfill.cli.methods import configured
from graphfill.cli.options import Device, Jobs, Output, Source
from graphfill.cli.output import Destination, say
from graphfill.errors import DriftWarning, InputError
from graphfill.ingest.options import flag_of, saved_options
from graphfill.registry import method_of

if TYPE_CHECKING:
    from graphfill.estimators.base import GraphEstimator
    from graphfill.graph import Graph


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.", show_default=False)
    ],
    source: Source,
    fill_flags: FillFlags,
    *,
    output: Output = None,
    saved_flags: Annotated[
        bool, typer.Option(help="Repeat the fit's --source, --weight and the like, unless given anew.")
    ] = True,
    device: Device = None,
    jobs: Jobs = None,
) -> None:
    """Apply a saved model to a graph that has grown. Writes what the fit's command would, with no refit."""
    model = configured(graphfill.load(model_file.expanduser()), device=device, jobs=jobs)
    method = method_of(model)
    task = None if method is None else method.task
    inputs = [model_file, *source.paths]
    if task == "impute":
        model = fill_flags.applied_to(model)
        files = FillOutput(fill_flags, output, inputs)
    elif fill_flags.are_given:
        kind = "a clustering" if task == "cluster" else "an embedding"
        raise InputError(
            f"--top-k, --trust and the like are for filled values, and {model_file} is {kind} model."
        )
    else:
        destination = Destination(output, inputs, extra=() if task == "cluster" else (".npy", ".npz"))
    saved = _saved_flags(source, model) if saved_flags else {}
    with warnings.catch_warnings(action="ignore", category=DriftWarning):  # The summary says the same.
        graph = _for_model(model, source.read(model=model, **saved))
        if task == "impute":
            files.check(graph)
            files.write(model, graph)
            return
        destination.check(graph)
        if task == "cluster":
            destination.check_size(graph.n_nodes, 4)
            write_clusters(destination, graph, model, model.assign(graph))
        else:
            write_embedding(destination, graph, model.transform(graph))


def _saved_flags(source: Source, model: "GraphEstimator") -> dict[str, Any]:
    """The fit's reading options, less those that are given anew."""
    saved = {
        name: value
        for name, value in saved_options(model.read_options_).items()
        if name not in source.options
    }
    words = []
    for name, value in saved.items():
        if value is True:
            words.append(flag_of(name))
        else:
            values = value if isinstance(value, list) else [value]
            words += [f"{flag_of(name)}={item}" for item in values]
    if words:
        say(f"Reading as at the fit (--no-saved-flags turns this off): {shlex.join(words)}")
    return saved


def _for_model(model: "GraphEstimator", graph: "Graph") -> "Graph":
    """`graph` in the model's encoding. Says what the model cannot use, and refuses if that is everything."""
    graph = model._conform(graph)
    if model.n_features_in_ and not graph.has_attributes.any():
        raise InputError(
            "The model was fitted to attributes, and no node of this graph has any that it knows. "
            "Pass the node table, with the earlier nodes in it, as --nodes."
        )
    if graph.encoding is not None:
        _note_new_values(graph)
    return graph


def _note_new_values(graph: "Graph") -> None:
    """Count the cells that hold a value, but one that the model's encoding takes for unknown."""
    node_table, encoding = graph.tabular()
    for field in encoding.fields:
        if field.wide or not node_table.own_name(field.name):
            continue
        unknown = graph.applies(field) & ~graph.known[:, graph.groups[field.start]]
        n_unused = int((unknown & ~graph.gaps(field)).sum())
        n_new = n_unused - getattr(field, "n_outliers", 0)  # Outliers have a note of their own.
        if n_new > 0:
            say(f"Note: {n_new:,} of the values of {field.name!r} are new to the model: kept, not used.")

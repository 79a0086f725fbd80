"""`graphfill predict`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import graphfill
from graphfill.cli.cluster import write_clusters
from graphfill.cli.impute import TopK, TrustFile, check_fill, write_fills
from graphfill.cli.keeping import REMEMBERED
from graphfill.cli.methods import configured
from graphfill.cli.options import Device, Jobs, Output, Source
from graphfill.cli.output import Destination, say
from graphfill.errors import InputError

if TYPE_CHECKING:
    from graphfill.graph import Graph


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A file that --save wrote.", show_default=False)
    ],
    source: Source,
    output: Output = None,
    top_k: TopK = None,
    trust: TrustFile = None,
    saved_flags: Annotated[
        bool, typer.Option(help="Repeat the fit's --source, --weight and the like, unless given anew.")
    ] = True,
    device: Device = None,
    jobs: Jobs = None,
) -> None:
    """Apply a saved model to a graph that has grown. Writes what cluster or impute would, with no refit."""
    model = configured(graphfill.load(model_file.expanduser()), device=device, jobs=jobs)
    fills, inputs = hasattr(model, "transform"), [model_file, *source.paths]
    if not fills and (top_k is not None or trust is not None):
        raise InputError(
            f"--top-k and --trust are for filled values, and {model_file} is a clustering model."
        )
    destination = Destination(output, inputs, extra=(".npy", ".npz") if fills else ())
    figures = None if trust is None else Destination(trust, [*inputs, output])
    graph = _for_model(model, (_with_saved_flags(source, model) if saved_flags else source).read())
    if not fills:
        destination.check_size(graph.n_nodes, 4)
        return write_clusters(destination, graph, model.predict_proba(graph))
    check_fill(destination, graph, top_k)
    write_fills(destination, figures, model, graph, top_k)


def _with_saved_flags(source: Source, model: Any) -> Source:
    saved = {name: model.read_options_.get(name) for name in REMEMBERED if not getattr(source, name)}
    saved = {name: value for name, value in saved.items() if value}
    words = [
        f"--{name.replace('_', '-')}={value}"
        for name, values in saved.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    if words:
        say(f"Reading as at the fit (--no-saved-flags turns this off): {shlex.join(words)}")
    return replace(source, **saved)


def _for_model(model: Any, graph: "Graph") -> "Graph":
    """`graph` in the model's encoding. Says what the model cannot use, and refuses if that is everything."""
    from graphfill.ingest.names import some

    graph = model._conform(graph)
    if model.n_features_in_ and not graph.has_attributes.any():
        raise InputError(
            "The model was fitted to attributes, and no node of this graph has any that it knows. "
            "Pass the node table, with the earlier nodes in it, as --nodes."
        )
    if graph.encoding is not None and graph.node_table is not None:
        present = set(graph.node_table.cells.column_names)
        if absent := [field.name for field in graph.encoding.fields if field.name not in present]:
            say(f"Note: the table lacks {some(absent)}, which the model takes as unknown.")
        for field in graph.encoding.fields:
            if not field.wide and field.name in present:
                unknown = ~graph.known[:, graph.groups[field.start]]
                if count := int((unknown & ~graph.gaps(field)).sum()):
                    say(
                        f"Note: {count:,} of the values of {field.name!r} are new to the model: "
                        "kept, but not used."
                    )
    return graph

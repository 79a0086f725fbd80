"""The one schema of reading options. The keywords, the flags and a model's saved options derive from it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeAlias, TypedDict, get_args, get_type_hints

from graphfill.utils.parameters import check_choice, check_path

Column: TypeAlias = str | int | None
Several: TypeAlias = str | Sequence[str] | None
TextOption: TypeAlias = str | None
Switch: TypeAlias = bool | None


class Flag(NamedTuple):
    """An option on the command line. A `saved` one decides which graph a file is, so a model repeats it."""

    panel: str
    metavar: str | None
    help: str
    saved: bool = True
    choices: tuple[str, ...] = ()
    spelling: str | None = None


def _role(metavar: str | None, help: str, spelling: str | None = None) -> Flag:
    return Flag("Ends, ids and types", metavar, help, spelling=spelling)


def _link(metavar: str | None, help: str, spelling: str | None = None) -> Flag:
    return Flag("Several tables, or one without edges", metavar, help, spelling=spelling)


def _cell(metavar: str, help: str, **more: Any) -> Flag:
    return Flag("Columns", metavar, help, **more)


def _file(metavar: str | None, help: str, spelling: str | None = None) -> Flag:
    return Flag("File layout", metavar, help, saved=False, spelling=spelling)


class TableOptions(TypedDict, total=False):
    """Each option overrides a guess. A column is given by its name or by its number, counted from 1.

    `model` is a fitted estimator, whose encoding of the columns is then used in place of a new one.
    """

    source: Annotated[Column, _role("COLUMN", "One end of each edge: a name, or a number from 1.")]
    target: Annotated[Column, _role("COLUMN", "The other end.")]
    id: Annotated[Column, _role("COLUMN", "The node table's id.")]
    weight: Annotated[Column, _role("COLUMN", "The edges' weights, or none. Default: a weight or a count.")]
    edge_type: Annotated[Several, _role("TYPE", "Keep edges of this type: VALUE or COLUMN=VALUE.")]
    node_type: Annotated[Several, _role("TYPE", "The same for nodes.")]
    end_types: Annotated[
        TextOption, _role("A,B|same", "The node type of each end, if each has ids of its own.")
    ]
    type_column: Annotated[Column, _role("COLUMN", "The node types in a stacked table, or none.")]
    key: Annotated[Several, _link("T.C[=U.C]", "A table's primary key, or a foreign key and what it names.")]
    no_key: Annotated[Several, _link("T.C", "A column that is not a key.")]
    table: Annotated[Several, _link("NAME", "Use only this table.")]
    no_table: Annotated[Several, _link("NAME", "Leave this table out.")]
    edge_table: Annotated[Several, _link("NAME", "This table's rows are edges between its two keys.")]
    node_table: Annotated[Several, _link("NAME", "This table's rows are nodes, though it only links.")]
    near: Annotated[Several, _link("COLUMN,...", "Link each row to the rows nearest in these columns.")]
    link_by: Annotated[Several, _link("COLUMN", "Link the rows that share a value in this column.")]
    no_edges: Annotated[Switch, _link(None, "GRAPH is a table of nodes, not an edge list.", "--no-edges")]
    kinds: Annotated[
        Mapping[str, str] | None,
        _cell(
            "COLUMN=KIND", "number, category, list, text, date or identifier.", saved=False, spelling="--kind"
        ),
    ]
    ignore: Annotated[Several, _cell("COLUMN", "Leave a column out of the model.", saved=False)]
    missing: Annotated[Several, _cell("TEXT", "A further value that means missing.")]
    not_missing: Annotated[Several, _cell("TEXT", "A marker such as NA that is a value among words.")]
    decimal: Annotated[TextOption, _cell("MARK", "The decimal mark: a point or a comma.", choices=(".", ","))]
    date_order: Annotated[TextOption, _cell("dmy|mdy", "How to read 01/02/2024.", choices=("dmy", "mdy"))]
    model: Any


class ReadOptions(TableOptions, total=False):
    """The options of `TableOptions`, and those that only files need."""

    zero_rows: Annotated[
        TextOption, _cell("missing|known", "What a matrix's all-zero rows are.", choices=("missing", "known"))
    ]
    first_id: Annotated[
        Column, _cell("0|1", "The node in the first row of a matrix without ids.", choices=("0", "1"))
    ]
    header: Annotated[Switch, _file(None, "Whether the edge list has a header.", "--header/--no-header")]
    node_header: Annotated[
        Switch, _file(None, "Whether the node table has one.", "--node-header/--no-node-header")
    ]
    layout: Annotated[
        TextOption,
        Flag(
            "File layout",
            "matrix|lists",
            "GRAPH is an adjacency or two-mode matrix, or has a line for each node and its neighbours.",
            saved=False,
            choices=("matrix", "lists"),
        ),
    ]
    delimiter: Annotated[TextOption, _file("MARK", "What separates cells: a character, tab or space.")]
    encoding: Annotated[TextOption, _file("NAME", "The text's encoding, if it is not found rightly.")]
    sheet: Annotated[TextOption, _file("NAME", "The worksheet of the edges.")]
    node_sheet: Annotated[TextOption, _file("NAME", "The worksheet of the nodes.")]


def _annotated_options() -> Iterator[tuple[str, Any, Flag]]:
    """The name, the type and the flag of each option that has a flag."""
    for name, hint in get_type_hints(ReadOptions, include_extras=True).items():
        if get_args(hint):
            value_type, flag = get_args(hint)
            yield name, value_type, flag


FLAGS = {name: flag for name, _, flag in _annotated_options()}
REPEATABLE = frozenset({"kinds", *(name for name, kind, _ in _annotated_options() if kind == Several)})


def flag_of(name: str) -> str:
    return FLAGS[name].spelling or f"--{name.replace('_', '-')}"


def saved_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that a model keeps."""
    return {name: value for name, value in options.items() if value and name in FLAGS and FLAGS[name].saved}


def asks_for_nodes(options: Mapping[str, Any]) -> bool:
    """Whether the options say that a table's rows are nodes."""
    return any(map(options.get, ("no_edges", "near", "link_by")))


def node_files(nodes: Any) -> list[tuple[str | None, Path]]:
    """The node type, if one is named, and the path of each node table: a path, a dict, or `TYPE=FILE`s."""
    if nodes is None:
        return []
    if isinstance(nodes, Mapping):
        return [(str(name), Path(path)) for name, path in nodes.items()]
    files: list[tuple[str | None, Path]] = []
    for given in nodes if isinstance(nodes, list | tuple) else [nodes]:
        check_path(given)
        typed = re.fullmatch(r"([\w -]+)=(.+)", str(given))
        if typed and not Path(given).exists():
            files.append((typed[1], Path(typed[2])))
        else:
            files.append((None, Path(given)))
    return files


def listed(option: Any) -> list[str]:
    """An option that takes one value or several, as a list."""
    if option is None:
        return []
    return [str(option)] if isinstance(option, str | int | float) else [str(value) for value in option]


def check_options(options: Mapping[str, Any], schema: type = TableOptions) -> Mapping[str, Any]:
    """`options`, unless one is not in `schema` or has a value that is not among its choices."""
    unknown = sorted(set(options) - set(schema.__annotations__))
    if unknown:
        raise TypeError(
            f"Unknown option {unknown[0]!r}. The options are {', '.join(schema.__annotations__)}."
        )
    for name, flag in FLAGS.items():
        if flag.choices and options.get(name) is not None:
            check_choice(flag_of(name), str(options[name]), flag.choices)
    return options

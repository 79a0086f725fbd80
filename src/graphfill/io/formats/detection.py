"""Tell a file's format from its suffix and its first bytes, and refuse by name those that are not read."""

import re
from pathlib import Path

from graphfill.errors import InputError
from graphfill.io.files import first_bytes, format_of

_EXPORT = "Open it in {} and export it as GraphML."
_EDGE_LIST = "Save it as an edge list, with two ids a line."
_UNREAD_BY_FAMILY = {
    ".dl .##h .##d": ("a UCINET DL or data file", "Export it from UCINET as Pajek or as CSV."),
    ".gdf": ("a GDF file", _EXPORT.format("Gephi")),
    ".gephi": ("a Gephi project", _EXPORT.format("Gephi")),
    ".vna": ("a NetDraw VNA file", _EXPORT.format("Gephi")),
    ".tgf": ("a Trivial Graph Format (TGF) file", _EXPORT.format("yEd")),
    ".xgmml": ("an XGMML file", _EXPORT.format("Cytoscape")),
    ".cys .cx .cx2": ("a Cytoscape session or CX file", _EXPORT.format("Cytoscape")),
    ".lgl": ("an LGL file", _EXPORT.format("igraph")),
    ".gw .leda": ("a LEDA graph", _EXPORT.format("NetworkX")),
    ".g6 .s6": ("a graph6 or sparse6 file", _EXPORT.format("NetworkX")),
    ".metis": ("a METIS graph", _EDGE_LIST),
    ".dimacs": ("a DIMACS file", _EDGE_LIST),
    ".lg": ("a list of v and e lines, as gSpan takes", _EDGE_LIST),
    ".sections": ("a text with a section of nodes and one of edges", "Give each a file of its own."),
    ".printed": ("a printed list of tuples, lists or sets", _EDGE_LIST),
    ".nt .ttl": ("an RDF file", _EDGE_LIST),
    ".dot .gv": ("a Graphviz DOT file", "Convert it with gv2gml."),
    ".xls .xlsb .ods": ("a workbook in another format or with a password", "Save it as plain .xlsx."),
    ".feather .arrow .orc .avro": ("an Arrow, ORC or Avro file", "Save it as Parquet."),
    ".h5 .hdf5": ("an HDF5 file", "Save it as Parquet or .npz or, from MATLAB, with -v7."),
    ".octave": ("in Octave's text format", "Save it with -v7."),
    ".dta .sav .sas7bdat": ("a Stata, SPSS or SAS file", "Save it as CSV."),
    ".rds .rda .rdata": ("an R object", "Save it with write_graph or write.csv."),
    ".pkl .pickle .gpickle .pt": (
        "a pickle",
        "It could run code. Load it in Python if you trust it, and use a Graph.from_ method.",
    ),
    ".zip .tar .tgz .7z .rar": ("an archive", "Unpack it."),
    ".zst .snappy .lz4": ("a Zstandard, Snappy or LZ4 file", "Unpack it, or use gzip, bzip2 or xz."),
    ".html": ("a web page", "Download the raw file."),
    ".lfs": ("a Git LFS pointer", "Fetch the file itself with git lfs pull."),
}
UNREAD = {suffix: words for suffixes, words in _UNREAD_BY_FAMILY.items() for suffix in suffixes.split()}
# What a file is, whatever its suffix.
_MAGIC = {
    b"version https://git-lfs": ".lfs",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"\x89HDF": ".h5",
    b"MATLAB 7.3": ".h5",
    b"# Created by Octave": ".octave",
    b"%%MatrixMarket": ".mtx",
    b"PAR1\x15": ".parquet",
}
# Plain text is given these suffixes too, and a file that is in the format has this near its start.
_MARKS = {".mat": rb"\0|^MATLAB", ".xlsx": rb"\0", ".mtx": rb"(?i)MatrixMarket", ".gml": rb"^\s*[^<\s]"}
_XML = r"(?s)(<[?!][^>]*>\s*)*"
_TEXT_STARTS = {
    _XML + r"<graphml\b": ".graphml",
    _XML + r"<gexf\b": ".gexf",
    _XML + r"<graph\b": ".xgmml",
    r"(?i)<!doctype html|<html\b": ".html",
    r"@prefix |<[^\s>]+> <[^\s>]+> .* \.\s": ".nt",
    _XML + r"<\w+( xmlns|>\s*<)|<\?xml": ".graphml",
    r"(?i)(%.*\s+)*+\*(vertices\s+\d|network\b)": ".paj",
    r"(?i)((#|creator|version).*\s+)*+graph\s*\[": ".gml",
    r'(\[\s*)?\{\s*"[^"]*"\s*:': ".json",
    r"[(\[{]{2}['\"\d]|[(\[{][^()\[\]\n]*[, ][^()\[\]\n]*[)\]}],?\s*\n\s*[(\[{]": ".printed",
    r"(?i)nodedef>": ".gdf",
    r"(?i)dl\b[\s,]+(n|nr|nm|format)\b": ".dl",
    r"(?i)\*node data": ".vna",
    r"LEDA\.GRAPH": ".leda",
    r"(c( .*)?\s+)*+p (edge|sp|col|max|tw) \d+ \d": ".dimacs",
    r"(t .*\s+)?(v \d.*\s+){2,}+e \d": ".lg",
    r"(/\*.*\*/\s*)?(strict )?(di)?graph\b[^\n,]*\{": ".dot",
}


def detect_format(path: Path) -> str:
    """The usual suffix of a file's format. It is the file's own, unless the content shows otherwise."""
    start = first_bytes(path)
    for magic, usual_suffix in _MAGIC.items():
        if start.startswith(magic):
            return usual_suffix
    suffix = format_of(path)
    return ".txt" if start and not re.search(_MARKS.get(suffix, b""), start) else suffix


def detect_text_format(data: bytes) -> str | None:
    """The usual suffix of the format that this UTF-8 text is in, or None for rows of cells."""
    start = data[: 2**16].decode(errors="ignore").lstrip()
    return next((suffix for mark, suffix in _TEXT_STARTS.items() if re.match(mark, start)), None)


def refusal(path: Path, suffix: str) -> InputError:
    kind, remedy = UNREAD[suffix]
    return InputError(f"{path} is {kind}, which is not read. {remedy}")

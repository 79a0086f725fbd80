"""Table columns as numeric blocks, and back."""

from graphfill.columns.encoding import Encoding
from graphfill.columns.fields import Binary, Category, Date, Field, List, Number, Text

__all__ = ["Binary", "Category", "Date", "Encoding", "Field", "List", "Number", "Text"]

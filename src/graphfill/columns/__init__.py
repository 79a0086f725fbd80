"""Table columns as numeric blocks, and back."""

from graphfill.columns.encoding import Encoding
from graphfill.columns.fields import Binary, Category, Date, Duration, Field, List, Number, Text

__all__ = ["Binary", "Category", "Date", "Duration", "Encoding", "Field", "List", "Number", "Text"]

"""Table columns as numeric blocks, and back."""

from graphfill.columns.encoding import Encoding
from graphfill.columns.fields import Field

__all__ = ["Encoding", "Field"]

"""Rows of text, from a delimited file or a worksheet: where the table is among them, and its layout."""

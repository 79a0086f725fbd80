"""Named blocks of features. Most describe a row without the column to fill; `evidence/` reads that column."""

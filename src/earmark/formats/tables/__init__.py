"""Tables of cells, as text or Parquet."""

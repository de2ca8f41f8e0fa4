"""Windows to scores to boxes, for files, archives and streams."""

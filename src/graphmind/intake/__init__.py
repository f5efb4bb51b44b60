"""Outside formats, turned into the runs model."""

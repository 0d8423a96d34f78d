"""Filters and search over a dataset's turns, for the browser and for `--where`."""

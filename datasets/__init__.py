"""The file formats: reading datasets and runs, and writing corrections back.

A format's package defines its `Format`. The larger ones share these module names: `layout` finds the files,
`records` converts single records, `read` builds items, `runs` reads a model's outputs, and `write` writes
back.
"""

"""The shared vocabulary, as frozen types, with parsing and equality by meaning. Nothing here does I/O."""

"""The parts of each benchmark that both its format and its judge need, since neither imports the other."""

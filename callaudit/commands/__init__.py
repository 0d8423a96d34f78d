"""The commands, grouped by task. Each parses its options, makes its call and prints the result."""

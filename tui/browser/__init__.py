"""The browser: a list of all turns, with a search and filters."""

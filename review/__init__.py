"""People's work, with no user interface. Start at session.py, through which every decision is made."""

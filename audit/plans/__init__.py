"""What a plan leaves in a project: who answers which turn, and the known-answer turns."""

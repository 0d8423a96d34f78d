"""The dashboard: progress, agreement and scores as charts."""

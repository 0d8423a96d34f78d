"""Alembic migrations. `store/upgrade.py` runs them when a project is older than this release."""

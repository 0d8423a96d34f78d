"""A project's tables and all queries on them, for SQLite and PostgreSQL.

`tables` has the SQLModel classes, and `database` the transactions and sessions. The other modules take and
return the types of `calls`, or plain tuples: no row of a table leaves this package.
"""

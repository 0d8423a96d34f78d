"""People's work, with no user interface: sessions, queues, labels, plans and packs."""

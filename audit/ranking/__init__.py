"""Which golds to look at first: lint findings, suspicion, and the serving orders that follow from them."""

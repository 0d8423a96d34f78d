"""Working as a team: plans, packs, merging and adjudication."""

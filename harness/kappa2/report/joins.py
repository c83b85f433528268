"""The stored tables, joined in the order that lets a condition on a solve skip all its scores."""

SOLVES = 'solves CROSS JOIN cases ON cases.id = "case"'
SCORES = f"{SOLVES} CROSS JOIN scores ON solve = solves.id"

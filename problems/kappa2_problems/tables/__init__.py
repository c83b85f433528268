"""Users' tables and formulas, turned into a design matrix. Only arrays can do without the extra `data`."""

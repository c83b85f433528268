"""Users' tables and formulas, turned into a design matrix. All but `design` and `arrays` need the extra `data`."""

"""The κ² laboratory: statements from textbooks and tutorials, each put to an experiment."""

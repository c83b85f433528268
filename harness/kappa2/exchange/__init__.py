"""Cases out as files, and answers back in. docs/languages.md describes the format."""

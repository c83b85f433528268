"""Running solvers on cases: `call` one, `grade` a case in this process, or use the `pool`."""

"""asv's entry point: every installed solver on every family of the suite `default`."""

import kappa2

globals().update(kappa2.asv_benchmarks())

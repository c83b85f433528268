"""Reports. They read stored runs and nothing else."""

"""Computing a plan's rows: stages of tasks, on threads, in processes or on a cluster."""

"""Runs an adapter in child processes, so that a crash or a hang fails one scenario only."""

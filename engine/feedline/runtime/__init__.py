"""What one iterator owns while it runs: threads, queues, pace and seed. It knows no plans."""

"""Running a plan: threads, queues and iterators."""

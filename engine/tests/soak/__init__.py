"""Many short and abandoned epochs, while threads, descriptors and memory are watched."""

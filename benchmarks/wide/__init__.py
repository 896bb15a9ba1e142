"""Times every public feature beside MindSpore and torchvision: `python -m benchmarks.wide`."""

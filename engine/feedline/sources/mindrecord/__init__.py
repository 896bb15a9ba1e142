"""MindRecord files: pages of MessagePack scalars, and pages of blobs."""

from storage_support import bucket, endpoint, watched  # noqa: F401

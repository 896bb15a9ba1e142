"""JPEG files, whole or in part. The terms are those of ITU T.81."""

"""TFRecord files: framed, checksummed `Example` messages."""

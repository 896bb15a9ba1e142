"""Blocks of rows, held column by column."""

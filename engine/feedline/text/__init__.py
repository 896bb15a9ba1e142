"""Tokenizers and vocabularies."""

from feedline.text.lookup import Lookup
from feedline.text.tokenizers import PythonTokenizer, WhitespaceTokenizer
from feedline.text.vocab import Vocab

__all__ = ["Lookup", "PythonTokenizer", "Vocab", "WhitespaceTokenizer"]

"""The datasets that read files and Python objects.

Each sub-package is a format or a family of formats. The modules beside them are what they share.
"""

"""Sessions and tables: the code that the server and an in-process cache both run."""

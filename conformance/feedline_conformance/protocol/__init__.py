"""What an adapter sees: pipelines as plain data, and the class that it implements."""

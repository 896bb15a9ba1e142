"""Reading a plan: iterators, their saved state, and getters."""

"""What a plan is made of: nodes, and the lazy rows that they yield."""

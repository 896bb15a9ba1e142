"""`feedline profile`: the measurement, the advice drawn from it, and its reports."""

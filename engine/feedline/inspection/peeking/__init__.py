"""`feedline peek`: the first rows, as a table and a contact sheet."""

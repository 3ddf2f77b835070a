"""`groups` numbers the rows by their group, and then sums each group's moments."""

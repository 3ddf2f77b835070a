"""The kernels of a vector index.

`stored` reads the rows, and gives a row's cost for a query. `centres` hands out a set of centres,
nearest first. `lists` fills the lists, and `search` answers a query from them.
"""

"""The kernels of a vector index.

`rows` reads the stored rows, and gives a row's distance from a query. `centroids` walks through the
centroids, nearest first, and writes postings. `search` answers a query from the inverted lists.
"""

"""The kernels of a vector index: inverted lists (IVF) of RaBitQ codes, and reranking.

A row stands for a *point*: its vector, padded to a multiple of 64 values and rotated. A *distance*
here is half the squared distance between two points, or minus their inner product. Each row has a
*posting*, the signs of its residual, in the list of its nearest centroid and in up to two more.

A query walks through the centroids, nearest first, and scans their lists with look-up tables
(FastScan). That gives each posting a lower bound on its distance. Rows whose bounds could beat the
k-th distance so far are reranked from their stored values. After each round of lists, a fitted
stop rule says whether to go on. Every SIMD tier gives the same results, to the bit.

Python calls these modules:

rows        encodes and reads stored rows; its .pxd gives a row's distance from a query
centroids   assigns points to lists, with spilling (SOAR); its .pxd is the walk
postings    writes inverted lists, each new one from the last
search      answers queries, through the lists or by ranking every allowed row
tracing     records deep searches round by round, to fit the stop rule
siblings    finds each row's distance from its near duplicates, to tell which need exact copies

The other .pxd files are compiled into those, so that one query is one call:

planning    looks up the plan for a k and a recall, and chooses between the lists and a full scan
probing     visits lists in rounds, and reads each list once for a whole batch
collectors  reranks rows, and keeps the k nearest or those within a radius
stopping    the stop rule's features and score
queue       the walk's priority queue
arena       working memory, taken without the GIL
tuning      every tuned number, with its reason
"""

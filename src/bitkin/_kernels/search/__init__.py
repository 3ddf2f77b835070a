"""`scan` (with `nearest`) and `asymmetric` feed tiles of rows to a tier's vector loop.

`multi_index` looks rows up instead, and `tanimoto` reads them by column. `ids` and `rows` serve
the indexes' storage.
"""

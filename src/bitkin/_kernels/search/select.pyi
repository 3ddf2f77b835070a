# This module is used only from Cython, through select.pxd.

from .arena cimport Arena
from .centroids cimport CentroidSet
from .planning cimport Rule
from .postings cimport InvertedList
from .probing cimport Search
from .rows cimport RowReader
from .stopping cimport Plan


cdef class Workspace:
    cdef Arena lasting, passing  # for one call, and for one pass


cdef class Searcher:
    cdef RowReader reader
    cdef CentroidSet centroids
    cdef const InvertedList *directory
    cdef Py_ssize_t n_live
    cdef float list_size, spread
    cdef Rule[2] rules  # the second is for queries within `ball_square` of `ball_centre`
    cdef const float *ball_centre
    cdef float ball_square
    cdef object arrays

    cdef Workspace start(self, Search *search, int tier, Py_ssize_t k, Py_ssize_t n_queries)
    cdef int finish(self, Search *search, Workspace workspace) except -1

# Working memory that is taken piece by piece without the GIL, and given back all at once.

from libc.stdint cimport uint8_t, uintptr_t
from libc.stdlib cimport free, malloc

from ..search.scratch cimport LINE
from .tuning cimport KEPT_BYTES


cdef struct Arena:  # all zeros is an empty one
    uint8_t *chunk  # the latest, which starts with the address of the one before it
    uint8_t *next
    uint8_t *end
    size_t n_bytes  # in all the chunks


cdef inline int grow(Arena *arena, size_t n_bytes) except -1 nogil:
    cdef uint8_t *chunk = <uint8_t *>malloc(n_bytes + 2 * LINE)
    if not chunk:
        with gil:
            raise MemoryError(f"A search needs {n_bytes / 2**30:.1f} GiB more to work in.")
    (<uint8_t **>chunk)[0] = arena.chunk
    arena.chunk = chunk
    arena.next = chunk + 2 * LINE - <uintptr_t>chunk % LINE
    arena.end = arena.next + n_bytes
    arena.n_bytes += n_bytes
    return 0


cdef inline void *take(Arena *arena, size_t n_bytes) except NULL nogil:
    """Whole cache lines."""
    n_bytes = (n_bytes // LINE + 1) * LINE
    if n_bytes > <size_t>(arena.end - arena.next):
        grow(arena, max(2 * n_bytes, arena.n_bytes, <size_t>1 << 16))
    arena.next += n_bytes
    return arena.next - n_bytes


cdef inline void keep_up_to(Arena *arena, const void *end) noexcept nogil:
    """Give back the rest of the latest piece."""
    arena.next = <uint8_t *>end + -<uintptr_t>end % LINE


cdef inline void release(Arena *arena) noexcept nogil:
    cdef uint8_t *earlier
    while arena.chunk:
        earlier = (<uint8_t **>arena.chunk)[0]
        free(arena.chunk)
        arena.chunk = earlier
    arena[0] = Arena(NULL, NULL, NULL, 0)


cdef inline int reset(Arena *arena) except -1 nogil:
    """Give everything back, and keep one chunk that would have held it, unless that is large."""
    cdef size_t n_bytes = arena.n_bytes
    if n_bytes > KEPT_BYTES or arena.chunk and (<uint8_t **>arena.chunk)[0]:
        release(arena)
        return grow(arena, min(n_bytes, <size_t>KEPT_BYTES))
    arena.next = arena.end - n_bytes
    return 0

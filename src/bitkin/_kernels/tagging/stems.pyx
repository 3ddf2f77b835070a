"""Finds the words of labels' names in texts, inside compounds and under other endings too."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    SPACE = 32


def find_stems(
    const uint8_t[::1] texts, const int64_t[::1] ends, const uint8_t[::1] words,
    const int64_t[:, ::1] entries, const int64_t[::1] buckets, int shift, int32_t[::1] slots,
    int64_t[::1] starts, int32_t[::1] found, float[:, ::1] facts,
):
    """Texts and words are UTF-8, with a space before and after each.

    An entry is a word's number, its start, its stem's length, its own length, and its stem's last
    four bytes. Those bytes are hashed to a bucket, as in tagger/_names.py. Each text gets a
    row of the words found, with how well each matched, its first place, and how often it came.
    Words past the room in `found` are left out.
    """
    cdef Py_ssize_t i, p, e, j, first, length, stem, at, n = 0
    cdef uint32_t key, bucket
    cdef const uint8_t *word
    cdef float score
    with nogil:
        for i in range(ends.shape[0] - 1):
            for p in range(ends[i] + 4, ends[i + 1] + 1):
                memcpy(&key, &texts[p - 4], 4)
                bucket = (key * <uint32_t>0x9E3779B1U) >> shift
                for e in range(buckets[bucket], buckets[bucket + 1]):
                    stem, length = entries[e, 2], entries[e, 3]
                    first, word = p - stem, &words[entries[e, 1]]
                    if entries[e, 4] != key or first < ends[i]:
                        continue
                    j = 0
                    while j < length and first + j < ends[i + 1] and texts[first + j] == word[j]:
                        j += 1
                    if j < stem or n == found.shape[0]:
                        continue
                    score = j / <float>length
                    if word[0] < 0xE0 and word[0] != SPACE:  # other scripts may have no spaces
                        score *= 1 if texts[first - 1] == SPACE else 0.8
                        at = first + j
                        while at < ends[i + 1] and texts[at] != SPACE and at < first + j + 4:
                            at += 1
                        score *= 1 if at == first + j else 0.95 if at < first + j + 4 else 0.75
                    at = slots[entries[e, 0]] - 1
                    if at < 0:
                        at, found[n], slots[entries[e, 0]] = n, entries[e, 0], n + 1
                        facts[n, 0], facts[n, 1], facts[n, 2] = 0, first - ends[i], 0
                        n += 1
                    facts[at, 0] = max(facts[at, 0], score)
                    facts[at, 2] += score
            for j in range(starts[i], n):
                slots[found[j]] = 0
            starts[i + 1] = n

/* Sorting an array that is mostly in order already, as a list of files is after a few were added. */
#ifndef NEEDLE_SORT_NEARLY_SORTED_H
#define NEEDLE_SORT_NEARLY_SORTED_H

#include <stddef.h>

/* qsort(), but with about one comparison for each item of the longest stretch that is in order. */
void needle__sort_nearly_sorted(void *items, size_t count, size_t size,
                                int (*compare)(const void *, const void *));

#endif

/* Sorts an array that is already mostly in order, such as a sorted list of files to which a few were
 * added. */
#ifndef NEEDLE_SORT_NEARLY_SORTED_H
#define NEEDLE_SORT_NEARLY_SORTED_H

#include <stddef.h>

/* qsort(), but with about one comparison for each item of the longest stretch that is in order. */
void needle__sort_nearly_sorted(void *items, size_t count, size_t size,
                                int (*compare)(const void *, const void *));

#endif

/* Every allocation of the library goes through these functions, so that tests can make any allocation fail.
 * What they return is released with free(). A size of 0 still gives a pointer. */
#ifndef NEEDLE_BASE_MEMORY_H
#define NEEDLE_BASE_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/error.h"

#define NEEDLE__COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NEEDLE__MIN(a, b) ((a) < (b) ? (a) : (b))
#define NEEDLE__MAX(a, b) ((a) > (b) ? (a) : (b))

void *needle__malloc(size_t size) __attribute__((malloc));
void *needle__calloc(size_t count, size_t size) __attribute__((malloc));
void *needle__realloc(void *memory, size_t size);
char *needle__strdup(const char *text);
char *needle__strndup(const void *text, size_t size); /* exactly `size` bytes, then a NUL */
char *needle__format(const char *fmt, ...) NEEDLE__PRINTF(1, 2);

/* Makes room for `count` items in the array that `items` (a T **) points to, by doubling. */
bool needle__grow(void *items, size_t *capacity, size_t count, size_t item_size);
#define NEEDLE__GROW(items, capacity, count) \
    ((count) <= (capacity) || needle__grow(&(items), &(capacity), (count), sizeof *(items)))

/* For tests: fails the `nth` allocation from now, or none if 0. Returns what was left of the last count. */
int64_t needle__fail_allocation(int64_t nth);

#endif

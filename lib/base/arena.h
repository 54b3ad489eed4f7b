/* An arena holds many small allocations that are released together. {0} is an empty arena. Memory is zeroed,
 * aligned to 16 bytes, and never moves. Each function returns NULL when out of memory. */
#ifndef NEEDLE_BASE_ARENA_H
#define NEEDLE_BASE_ARENA_H

#include <stddef.h>

typedef struct {
    struct needle__arena_chunk *chunks;
    char *next;
    size_t left;
    size_t total; /* bytes taken from the heap */
} needle__arena;

void *needle__arena_alloc(needle__arena *arena, size_t count, size_t size);
void *needle__arena_copy(needle__arena *arena, const void *data, size_t size); /* a NUL follows the copy */
char *needle__arena_text(needle__arena *arena, const char *text);
void needle__arena_release(needle__arena *arena);

#endif

#include "base/memory.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static _Atomic int64_t countdown;

int64_t needle__fail_allocation(int64_t nth)
{
    return atomic_exchange(&countdown, nth);
}

static bool must_fail(void)
{
    return atomic_load_explicit(&countdown, memory_order_relaxed) > 0 && atomic_fetch_sub(&countdown, 1) == 1;
}

static size_t at_least_one(size_t number)
{
    return number > 0 ? number : 1;
}

void *needle__malloc(size_t size)
{
    return must_fail() ? NULL : malloc(at_least_one(size));
}

void *needle__calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : calloc(at_least_one(count), at_least_one(size));
}

void *needle__realloc(void *memory, size_t size)
{
    return must_fail() ? NULL : realloc(memory, at_least_one(size));
}

void needle_free(void *memory)
{
    free(memory);
}

char *needle__strndup(const void *text, size_t size)
{
    char *copy = needle__malloc(size + 1);
    if (!copy)
        return NULL;
    if (size > 0)
        memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *needle__strdup(const char *text)
{
    return needle__strndup(text, strlen(text));
}

char *needle__format(const char *fmt, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, fmt);
    if (must_fail() || vasprintf(&text, fmt, args) < 0)
        text = NULL;
    va_end(args);
    return text;
}

bool needle__grow(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t wanted = NEEDLE__MAX(count, *capacity ? *capacity * 2 : 8), bytes;
    if (__builtin_mul_overflow(wanted, item_size, &bytes))
        return false;
    void *array;
    memcpy(&array, items, sizeof array);
    array = needle__realloc(array, bytes);
    if (!array)
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = wanted;
    return true;
}

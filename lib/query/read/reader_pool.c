#include "query/read/reader_pool.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/memory.h"

enum { POOL_SLOTS = 64, SLOTS_PER_CORE = 4 };
enum {
    POOLED_BYTES = 6 << 20,  /* that each pooled reader may hold */
    SURPLUS_BYTES = 64 << 20 /* that all of them together may hold beyond that, for files with large pages */
};

static atomic_size_t pooled_surplus;

/* Each core has a cache line of slots, so that a reader's buffers stay in that core's cache. */
static struct {
    _Alignas(64) _Atomic(needle__reader *) slots[SLOTS_PER_CORE];
} pool[POOL_SLOTS / SLOTS_PER_CORE];

static _Atomic(needle__reader *) *own_slots(void)
{
    return pool[(size_t)sched_getcpu() % NEEDLE__COUNT(pool)].slots;
}

needle__reader *needle__reader_take(void)
{
    _Atomic(needle__reader *) *slots = own_slots();
    for (size_t i = 0; i < SLOTS_PER_CORE; i++) {
        needle__reader *reader = atomic_exchange(&slots[i], NULL);
        if (!reader)
            continue;
        if (reader->surplus > 0)
            atomic_fetch_sub(&pooled_surplus, reader->surplus);
        return reader;
    }
    return needle__calloc(1, sizeof(needle__reader));
}

void needle__reader_free(needle__reader *reader)
{
    needle__cursor_release(&reader->cursor);
    needle__assembler_release(&reader->assembler);
    needle__buf_release(&reader->tasks);
    free(reader);
}

void needle__reader_give_back(needle__reader *reader)
{
    if (!reader)
        return;
    _Atomic(needle__reader *) *slots = own_slots();
    size_t bytes = needle__cursor_memory(&reader->cursor) + needle__assembler_memory(&reader->assembler);
    size_t surplus = bytes - NEEDLE__MIN(bytes, POOLED_BYTES);
    reader->surplus = surplus;
    bool fits = surplus == 0 || atomic_fetch_add(&pooled_surplus, surplus) + surplus <= SURPLUS_BYTES;
    for (size_t i = 0; fits && i < SLOTS_PER_CORE; i++) {
        needle__reader *none = NULL;
        if (atomic_compare_exchange_strong(&slots[i], &none, reader))
            return;
    }
    atomic_fetch_sub(&pooled_surplus, surplus);
    needle__reader_free(reader);
}

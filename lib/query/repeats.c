#include "query/repeats.h"

#include "base/hash.h"
#include "base/memory.h"

static bool same_text(needle_text a, needle_text b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

needle_status needle__repeats_mark(needle_query *q, needle_error *err)
{
    if (q->answer_count < 2)
        return NEEDLE_OK;
    size_t slot_count = q->answer_count * 2;
    const needle__answer **slots = (const needle__answer **)needle__calloc(slot_count, sizeof(void *));
    if (!slots)
        return needle__no_memory(err);
    for (needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        size_t at = needle__hash(answer->text.data, answer->text.size, 0) % slot_count;
        while (slots[at] && !same_text(slots[at]->text, answer->text))
            at = (at + 1) % slot_count;
        answer->repeats = slots[at];
        if (!answer->repeats)
            slots[at] = answer;
    }
    free((void *)slots);
    return NEEDLE_OK;
}

needle_status needle__repeats_share_hits(needle_query *q, needle_error *err)
{
    for (needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        if (!answer->repeats || answer->repeats->hits.count == 0)
            continue;
        needle__hits hits = answer->repeats->hits; /* copied, since selecting drops some of each answer's */
        hits.items = needle__arena_copy(&q->arena, hits.items, hits.count * sizeof *hits.items);
        if (!hits.items)
            return needle__no_memory(err);
        answer->hits = hits;
    }
    return NEEDLE_OK;
}

#include "query/inner.h"

#include "base/memory.h"

needle_status needle__inner_open(const needle_query *q, size_t answer_count, needle_query **out,
                                 needle_error *err)
{
    needle_query *inner = *out = needle__calloc(1, sizeof *inner);
    if (!inner)
        return needle__no_memory(err);
    inner->options = (needle_query_options){.struct_size = sizeof inner->options,
                                            .goal = q->options.goal,
                                            .threads = q->options.threads,
                                            .flags = q->options.flags & NEEDLE_QUERY_NO_VERIFY};
    inner->provider = q->provider;
    inner->provider.release = NULL;
    inner->control = q->control;
    inner->by_key = q->by_key;
    inner->shape.key_is_value = q->shape.key_is_value;
    inner->rows_left = UINT64_MAX;
    inner->answers = needle__arena_alloc(&inner->arena, answer_count, sizeof *inner->answers);
    inner->answer_count = inner->answers ? answer_count : 0;
    return inner->answers ? NEEDLE_OK : needle__no_memory(err);
}

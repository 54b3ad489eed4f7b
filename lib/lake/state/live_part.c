#include "lake/state/live_part.h"

#include <assert.h>

#include "base/memory.h"

needle__live_part *needle__live_part_retain(needle__live_part *part)
{
    assert(part->references > 0);
    atomic_fetch_add_explicit(&part->references, 1, memory_order_relaxed);
    return part;
}

void needle__live_part_release(needle__live_part *part)
{
    if (part && atomic_fetch_sub(&part->references, 1) == 1)
        free(part);
}

static const void *append_copy(uint8_t **next, const void *data, size_t size)
{
    *next += size;
    return size > 0 ? memcpy(*next - size, data, size) : *next;
}

needle__live_part *needle__live_part_new(const needle__part *from)
{
    assert(needle__part_mask_is_valid(from->mask, from->mask_count, from->rows));
    size_t mask_size = from->mask_count * sizeof *from->mask, name_size = strlen(from->name) + 1;
    needle__live_part *part =
        needle__malloc(sizeof *part + mask_size + name_size + from->first_key.left + from->last_key.left +
                       from->spans.left + from->packing_keys.left);
    if (!part)
        return NULL;
    atomic_init(&part->references, 1);
    part->info = *from;
    uint8_t *next = (uint8_t *)(part + 1);
    part->info.mask = append_copy(&next, from->mask, mask_size);
    part->info.name = append_copy(&next, from->name, name_size);
    needle__bytes *spans[] = {&part->info.first_key, &part->info.last_key, &part->info.spans,
                              &part->info.packing_keys};
    for (size_t i = 0; i < NEEDLE__COUNT(spans); i++)
        spans[i]->next = append_copy(&next, spans[i]->next, spans[i]->left);
    return part;
}

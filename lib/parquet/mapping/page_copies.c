#include "parquet/mapping/page_copies.h"

#include <cJSON.h>

#include "base/hash.h"
#include "base/memory.h"

typedef struct needle__copy {
    uint64_t offset;
    uint32_t size;
    XXH128_hash_t digest;
} copy;

static needle_status read_starts(needle__page_copies *copies, const cJSON *list, size_t groups,
                                 needle_error *err)
{
    if (!cJSON_IsArray(list) || (size_t)cJSON_GetArraySize(list) != groups)
        return NEEDLE_OK;
    copies->starts = needle__calloc(groups, sizeof *copies->starts);
    if (!copies->starts)
        return needle__no_memory(err);
    size_t i = 0;
    for (const cJSON *item = list->child; item; item = item->next)
        copies->starts[i++] = cJSON_IsString(item) ? strtoull(item->valuestring, NULL, 10) : 0;
    return NEEDLE_OK;
}

needle_status needle__page_copies_open(needle__page_copies *copies, const needle__footer *footer,
                                       const needle__file_reader *reader, needle_error *err)
{
    needle__bytes name = {(const uint8_t *)NEEDLE__LAYOUT_ENTRY, strlen(NEEDLE__LAYOUT_ENTRY)};
    size_t i = 0;
    while (i < footer->entry_count && needle__bytes_compare(footer->entries[i].key, name) != 0)
        i++;
    if (i == footer->entry_count)
        return NEEDLE_OK;

    needle_status st = NEEDLE_OK;
    needle__bytes text = footer->entries[i].value;
    cJSON *entry = cJSON_ParseWithLength((const char *)text.next, text.left);
    double version = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(entry, "version"));
    const char *mode = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "mode"));
    copies->small_groups = mode && strcmp(mode, "row-groups") == 0;
    if (version == NEEDLE__LAYOUT_VERSION)
        st = read_starts(copies, cJSON_GetObjectItemCaseSensitive(entry, "copies"), footer->group_count, err);
    else if (version > NEEDLE__LAYOUT_VERSION)
        needle__control_log(reader->control, NEEDLE_LOG_WARNING,
                            "%s: its " NEEDLE__LAYOUT_ENTRY
                            " entry has version %g, from a later release, so it "
                            "is read as plain Parquet",
                            reader->uri, version);
    cJSON_Delete(entry);
    return st;
}

/* Fills in offsets and sizes, and puts the items' places in the file's order into `order`. False unless the
 * directory lists each leaf once and the copies end by `end`. */
static bool read_directory(needle__page_copies *c, const uint8_t *directory, uint64_t offset, uint64_t end,
                           uint32_t *order)
{
    size_t leaves = c->head.leaves, count = leaves * c->head.pages;
    memcpy(order, directory, leaves * sizeof *order);
    for (size_t i = 0; i < count; i++) {
        uint32_t leaf = order[i % leaves], size = needle__load32(directory + 4 * (leaves + i));
        if (leaf >= leaves || size == 0 || size > NEEDLE__MAX_PAGE_BYTES || size > end - offset)
            return false;
        copy *item = &c->items[i - i % leaves + leaf];
        if (item->size > 0)
            return false;
        *item = (copy){.offset = offset, .size = size};
        offset += size;
    }
    return true;
}

static needle_status read_region(needle__page_copies *c, needle__file_reader *reader, uint64_t start,
                                 uint64_t end, uint32_t *order, needle_error *err)
{
    size_t leaves = c->head.leaves, count = leaves * c->head.pages, size = 4 * (leaves + count);
    needle__bytes view;
    NEEDLE__TRY(needle__file_reader_view(reader, start, size, end, &view, err));
    if (!read_directory(c, view.next, start + size, end, order))
        return NEEDLE_OK;
    for (size_t i = 0; i < count; i++) {
        copy *item = &c->items[i - i % leaves + order[i % leaves]];
        NEEDLE__TRY(needle__file_reader_view(reader, item->offset, item->size, end, &view, err));
        item->digest = XXH3_128bits(view.next, item->size);
    }
    c->count = count;
    return NEEDLE_OK;
}

needle_status needle__page_copies_load(needle__page_copies *copies, needle__file_reader *reader, size_t group,
                                       size_t leaves, uint64_t end, needle_error *err)
{
    free(copies->items);
    copies->items = NULL;
    copies->count = 0;
    needle__page_copies_head *head = &copies->head;
    uint64_t start = copies->starts ? copies->starts[group] : 0;
    if (start == 0 || start >= end || end - start < sizeof *head)
        return NEEDLE_OK;
    needle__bytes view;
    NEEDLE__TRY(needle__file_reader_view(reader, start, sizeof *head, end, &view, err));
    memcpy(head, view.next, sizeof *head);
    start += sizeof *head;
    uint64_t count = (uint64_t)head->leaves * head->pages;
    if (head->magic != NEEDLE__COPIES_MAGIC || head->leaves != leaves ||
        count + leaves > NEEDLE__MIN(end - start, NEEDLE__MAX_PAGE_BYTES) / 4)
        return NEEDLE_OK;

    copies->items = needle__calloc(count, sizeof *copies->items);
    uint32_t *order = needle__calloc(leaves, sizeof *order);
    needle_status st =
        copies->items && order ? read_region(copies, reader, start, end, order, err) : needle__no_memory(err);
    free(order);
    return st;
}

uint64_t needle__page_copies_place(needle__page_copies *copies, size_t leaf, size_t number,
                                   needle__bytes stored, uint64_t offset)
{
    if (copies->count == 0 || number >= copies->head.pages)
        return offset;
    const copy *item = &copies->items[number * copies->head.leaves + leaf];
    if (item->size != stored.left || !XXH128_isEqual(item->digest, XXH3_128bits(stored.next, stored.left)))
        return offset;
    copies->used = true;
    return item->offset;
}

void needle__page_copies_release(needle__page_copies *copies)
{
    free(copies->starts);
    free(copies->items);
    *copies = (needle__page_copies){0};
}

#include "source/iceberg/delete_index.h"

#include "base/hash.h"
#include "base/memory.h"
#include "source/formats/hash_map.h"
#include "source/iceberg/partition.h"

static int compare_scopes(const needle__ice_delete *a, const needle__ice_delete *b)
{
    return a->scope != b->scope ? (int)a->scope - (int)b->scope : needle__bytes_compare(a->key, b->key);
}

/* Vectors come first, because they supersede position delete files. */
static int compare_groups(const needle__ice_delete *a, const needle__ice_delete *b)
{
    int order = compare_scopes(a, b);
    if (order == 0)
        order = (int)b->entry->content - (int)a->entry->content;
    return order ? order : needle__bytes_compare(a->entry->ids, b->entry->ids);
}

static int compare_deletes(const void *left, const void *right)
{
    const needle__ice_delete *a = left, *b = right;
    int order = compare_groups(a, b);
    return order ? order
                 : (a->entry->sequence < b->entry->sequence) - (a->entry->sequence > b->entry->sequence);
}

static needle__ice_delete describe(const needle__ice_metadata *table, const needle__ice_entry *entry)
{
    uint64_t facts[] = {entry->content, entry->size, entry->blob_offset, entry->blob_size,
                        needle__hash(entry->ids.next, entry->ids.left, 0)};
    uint64_t digest = needle__hash(entry->path, strlen(entry->path), needle__hash(facts, sizeof facts, 0));
    const needle__ice_spec *spec = needle__ice_partition_spec(table, entry->partition);
    if (entry->target[0])
        return (needle__ice_delete){entry, NEEDLE__ICE_ONE_FILE, needle__hash_key(entry->target), digest};
    if (entry->content == NEEDLE__ICE_EQUALITY && spec && spec->unpartitioned)
        return (needle__ice_delete){entry, NEEDLE__ICE_WHOLE_TABLE, {0}, digest};
    return (needle__ice_delete){entry, NEEDLE__ICE_ONE_PARTITION, entry->partition, digest};
}

needle_status needle__ice_delete_index_init(needle__ice_delete_index *out, const needle__ice_metadata *table,
                                            const needle__ice_live_files *files, needle_error *err)
{
    *out = (needle__ice_delete_index){0};
    out->deletes = needle__calloc(files->delete_count, sizeof *out->deletes);
    out->groups = needle__calloc(files->delete_count, sizeof *out->groups);
    if (!out->deletes || !out->groups)
        return needle__no_memory(err);
    for (size_t i = 0; i < files->delete_count; i++)
        out->deletes[i] = describe(table, &files->deletes[i]);
    qsort(out->deletes, files->delete_count, sizeof *out->deletes, compare_deletes);

    for (size_t i = 0; i < files->delete_count; i++) {
        needle__ice_delete *member = &out->deletes[i];
        if (i > 0 && compare_groups(member - 1, member) == 0)
            member->digest += member[-1].digest; /* a sum, so that the order of equals does not matter */
        else
            out->groups[out->group_count++].members = member;
        out->groups[out->group_count - 1].count++;
    }
    return NEEDLE_OK;
}

void needle__ice_delete_index_release(needle__ice_delete_index *delete_index)
{
    free(delete_index->deletes);
    free(delete_index->groups);
    *delete_index = (needle__ice_delete_index){0};
}

static size_t first_group(const needle__ice_delete_index *delete_index, const needle__ice_delete *wanted)
{
    size_t low = 0, high = delete_index->group_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_scopes(delete_index->groups[middle].members, wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Deletes by position reach rows of their own commit; deletes by value only older ones. */
static size_t count_applying(const needle__ice_group *group, int64_t data_sequence)
{
    bool by_value = group->members->entry->content == NEEDLE__ICE_EQUALITY;
    size_t low = 0, high = group->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int64_t sequence = group->members[middle].entry->sequence;
        if (by_value ? sequence > data_sequence : sequence >= data_sequence)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

needle_status needle__ice_match(const needle__ice_delete_index *delete_index, const needle__ice_entry *data,
                                needle__ice_match_fn visit, void *context, needle_error *err)
{
    const needle__ice_delete scopes[] = {{.scope = NEEDLE__ICE_ONE_FILE, .key = needle__hash_key(data->path)},
                                         {.scope = NEEDLE__ICE_ONE_PARTITION, .key = data->partition},
                                         {.scope = NEEDLE__ICE_WHOLE_TABLE}};
    bool has_vector = false;
    for (size_t i = 0; i < NEEDLE__COUNT(scopes); i++) {
        for (size_t at = first_group(delete_index, &scopes[i]);
             at < delete_index->group_count &&
             compare_scopes(delete_index->groups[at].members, &scopes[i]) == 0;
             at++) {
            needle__ice_group *group = &delete_index->groups[at];
            needle__ice_content content = group->members->entry->content;
            size_t count = count_applying(group, data->sequence);
            if (count == 0 || (has_vector && content == NEEDLE__ICE_POSITIONS))
                continue;
            if (content == NEEDLE__ICE_VECTOR && count > 1)
                return needle__fail(err, NEEDLE_ECORRUPT,
                                    "%s has more than one deletion vector: in %s and in %s", data->path,
                                    group->members[0].entry->path, group->members[1].entry->path);
            has_vector |= content == NEEDLE__ICE_VECTOR;
            NEEDLE__TRY(visit(context, group, count, err));
        }
    }
    return NEEDLE_OK;
}

static needle_status add_digest(void *context, needle__ice_group *group, size_t count, needle_error *err)
{
    (void)err;
    uint64_t *digest = context;
    *digest = needle__hash(&group->members[count - 1].digest, sizeof *digest, *digest) | 1;
    group->needed = NEEDLE__MAX(group->needed, count);
    return NEEDLE_OK;
}

needle_status needle__ice_match_digest(needle__ice_delete_index *delete_index, const needle__ice_entry *data,
                                       uint64_t *out, needle_error *err)
{
    *out = 0;
    return needle__ice_match(delete_index, data, add_digest, out, err);
}

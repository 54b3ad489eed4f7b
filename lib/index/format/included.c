#include "index/format/included.h"

#include "base/memory.h"

enum { USUAL_TAIL = 16 << 10 }; /* holds the segments' records and schemas of most objects */

bool needle__segment_next_entry(needle__bytes *in, needle__segment_entry *entry)
{
    entry->first_row += entry->rows;
    return needle__bytes_copy(in, &entry->hash, sizeof entry->hash) &&
           needle__bytes_varint(in, &entry->rows) && needle__bytes_sized(in, &entry->postings);
}

needle_status needle__included_map(needle__included *included, const needle__index_root *index_root,
                                   const needle__ref *refs, size_t count, needle__object_wave *wave,
                                   needle_error *err)
{
    if (count == 0)
        return NEEDLE_OK;
    included->objects = needle__arena_alloc(&included->arena, count, sizeof *included->objects);
    if (!included->objects)
        return needle__no_memory(err);
    included->object_count = count;
    for (size_t i = 0; i < count; i++) {
        needle__object *object = &included->objects[i];
        NEEDLE__TRY(needle__index_root_map(index_root, &refs[i], object, wave, err));
        uint64_t tail = NEEDLE__MIN(object->data_size, USUAL_TAIL);
        needle__object_wave_want(wave, object, object->data_size - tail, tail);
    }
    return NEEDLE_OK;
}

static needle_status read_schemas(needle__included *included, const needle__object *object,
                                  const needle__schema ***out, size_t *count, const needle__control *control,
                                  needle_error *err)
{
    needle__bytes in, stored;
    NEEDLE__TRY(needle__object_read(object, NEEDLE__SECTION_SCHEMAS, 0, &in, control, err));
    *count = NEEDLE__MIN(needle__object_section(object, NEEDLE__SECTION_SCHEMAS, 0).count, in.left);
    *out = needle__arena_alloc(&included->arena, *count, sizeof(needle__schema *));
    if (!*out)
        return needle__no_memory(err);
    for (size_t i = 0; i < *count; i++) {
        needle__schema *schema;
        if (!needle__bytes_sized(&in, &stored))
            return needle__object_damaged(object, "bad list of schemas", err);
        needle_status st = needle__schema_decode(&included->arena, stored, &schema, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "%s", object->uri);
        if (schema->root.child_count == 0)
            return needle__object_damaged(object, "bad list of schemas", err);
        (*out)[i] = schema;
    }
    return NEEDLE_OK;
}

/* Makes a span of a section count from the start of the object. False if it is not aligned and inside. */
static bool place_span(needle__span *span, const needle__section *section)
{
    if (span->offset % 8 != 0 || span->offset > section->size || span->size > section->size - span->offset)
        return false;
    span->offset += section->offset;
    return true;
}

static bool place_record(needle__segment_record *record, const needle__section *directories)
{
    uint64_t buckets = record->buckets.size / sizeof(needle__segment_bucket);
    return record->first_hash <= record->last_hash && record->rows > 0 && buckets >= 2 &&
           buckets <= UINT32_MAX && place_span(&record->map, directories) &&
           place_span(&record->entries, directories) && place_span(&record->buckets, directories);
}

static bool add_to_runs(needle__included *included, const needle__segment *segment, bool is_first)
{
    if (!is_first && segment[-1].schema == segment->schema &&
        segment[-1].record.last_hash <= segment->record.first_hash) {
        included->runs[included->run_count - 1].count++;
        return true;
    }
    if (!NEEDLE__GROW(included->runs, included->run_capacity, included->run_count + 1))
        return false;
    included->runs[included->run_count++] = (needle__segment_run){segment, 1};
    return true;
}

static needle_status load_object(needle__included *included, needle__object *object,
                                 const needle__control *control, needle_error *err)
{
    const needle__schema **schemas;
    size_t schema_count;
    needle__bytes records;
    NEEDLE__TRY(needle__object_load(object, control, err));
    NEEDLE__TRY(read_schemas(included, object, &schemas, &schema_count, control, err));
    NEEDLE__TRY(needle__object_read(object, NEEDLE__SECTION_SEGMENTS, 0, &records, control, err));
    needle__section directories = needle__object_section(object, NEEDLE__SECTION_INCLUDED_DIRECTORIES, 0);
    size_t count = records.left / sizeof(needle__segment_record);
    needle__segment *segments = needle__arena_alloc(&included->arena, count, sizeof *segments);
    if (!segments)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        needle__segment *segment = &segments[i];
        segment->object = object;
        memcpy(&segment->record, records.next + i * sizeof segment->record, sizeof segment->record);
        if (segment->record.schema >= schema_count || !place_record(&segment->record, &directories))
            return needle__segment_damaged(segment, err);
        segment->schema = schemas[segment->record.schema];
        if (!add_to_runs(included, segment, i == 0))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

needle_status needle__included_load(needle__included *included, const needle__control *control,
                                    needle_error *err)
{
    for (size_t i = 0; i < included->object_count; i++)
        NEEDLE__TRY(load_object(included, &included->objects[i], control, err));
    return NEEDLE_OK;
}

void needle__included_close(needle__included *included)
{
    for (size_t i = 0; i < included->object_count; i++)
        needle__object_close(&included->objects[i]);
    free(included->runs);
    needle__arena_release(&included->arena);
    *included = (needle__included){0};
}

size_t needle__segment_run_seek(const needle__segment_run *run, uint32_t hash)
{
    size_t low = 0, high = run->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run->segments[middle].record.last_hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* An object's name is never used twice, so its size is identity enough. The map's checksums do the rest. */
needle_status needle__segment_file(const needle__segment *segment, needle__mapped_file *out,
                                   const needle__control *control, needle_error *err)
{
    const needle__object *object = segment->object;
    out->uri = object->uri;
    out->identity = needle__identity_of_size(object->size);
    out->rows = segment->record.rows;
    out->schema = segment->schema;
    return needle__object_bytes(object, segment->record.map.offset, segment->record.map.size, &out->map,
                                control, err);
}

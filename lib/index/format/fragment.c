#include "index/format/fragment.h"

#include "base/memory.h"

needle_status needle__fragment_new(size_t object_count, size_t table_count, needle__fragment **out,
                                   needle_error *err)
{
    needle__fragment *fragment = *out = needle__calloc(1, sizeof *fragment);
    if (!fragment)
        return needle__no_memory(err);
    pthread_mutex_init(&fragment->lock, NULL);
    fragment->objects = needle__calloc(object_count, sizeof *fragment->objects);
    fragment->tables = needle__calloc(object_count * table_count, sizeof *fragment->tables);
    if (!fragment->objects || !fragment->tables) {
        needle__fragment_close(fragment);
        *out = NULL;
        return needle__no_memory(err);
    }
    fragment->object_count = object_count;
    fragment->table_count = table_count;
    return NEEDLE_OK;
}

needle_status needle__fragment_load(needle__fragment *fragment, const needle__control *control,
                                    needle_error *err)
{
    for (size_t i = 0; i < fragment->object_count; i++) {
        NEEDLE__TRY(needle__object_load(&fragment->objects[i], control, err));
        for (uint32_t table = 0; table < fragment->table_count; table++) {
            needle__postings *postings = &fragment->tables[i * fragment->table_count + table];
            *postings = needle__postings_of(&fragment->objects[i], table, fragment->object_count);
            if (postings->key_count > fragment->objects[i].size)
                return needle__object_damaged(&fragment->objects[i], "bad count of keys", err);
        }
    }
    const needle__object *first = fragment->objects;
    fragment->files = needle__object_section(first, NEEDLE__SECTION_FILES, 0);
    fragment->names = needle__object_section(first, NEEDLE__SECTION_NAMES, 0);
    fragment->maps = needle__object_section(first, NEEDLE__SECTION_MAPS, 0);
    fragment->schemas = needle__object_section(first, NEEDLE__SECTION_SCHEMAS, 0);
    fragment->file_count = fragment->files.size / sizeof(needle__file_record);
    if (fragment->schemas.count > fragment->schemas.size / sizeof(needle__span))
        return needle__object_damaged(first, "bad list of schemas", err);
    fragment->decoded = needle__calloc(fragment->schemas.count, sizeof *fragment->decoded);
    return fragment->decoded ? NEEDLE_OK : needle__no_memory(err);
}

void needle__fragment_close(needle__fragment *fragment)
{
    if (!fragment)
        return;
    for (size_t i = 0; i < fragment->object_count; i++)
        needle__object_close(&fragment->objects[i]);
    needle__arena_release(&fragment->arena);
    pthread_mutex_destroy(&fragment->lock);
    free((void *)fragment->decoded);
    free((void *)fragment->uris);
    free(fragment->tables);
    free(fragment->objects);
    free(fragment);
}

static needle_status read_part(const needle__fragment *fragment, const needle__section *section,
                               needle__span part, needle__bytes *out, const needle__control *control,
                               needle_error *err)
{
    if (part.offset > section->size || part.size > section->size - part.offset)
        return needle__object_damaged(fragment->objects, "bad file dictionary", err);
    return needle__object_bytes(fragment->objects, section->offset + part.offset, part.size, out, control,
                                err);
}

static needle_status read_record(const needle__fragment *fragment, uint64_t file,
                                 const needle__file_record **out, const needle__control *control,
                                 needle_error *err)
{
    needle__bytes bytes;
    needle__span place = {NEEDLE__MIN(file, fragment->file_count) * sizeof **out, sizeof **out};
    NEEDLE__TRY(read_part(fragment, &fragment->files, place, &bytes, control, err));
    *out = (const needle__file_record *)(const void *)bytes.next;
    return NEEDLE_OK;
}

void needle__fragment_want_record(const needle__fragment *fragment, uint64_t file, needle__object_wave *wave)
{
    needle__object_wave_want(wave, fragment->objects,
                             fragment->files.offset + file * sizeof(needle__file_record),
                             sizeof(needle__file_record));
}

needle_status needle__fragment_want_file(const needle__fragment *fragment, uint64_t file,
                                         needle__object_wave *wave, const needle__control *control,
                                         needle_error *err)
{
    const needle__file_record *record;
    NEEDLE__TRY(read_record(fragment, file, &record, control, err));
    needle__object_wave_want(wave, fragment->objects, fragment->names.offset + record->names.offset,
                             record->names.size);
    needle__object_wave_want(wave, fragment->objects, fragment->maps.offset + record->map.offset,
                             record->map.size);
    if (record->schema < fragment->schemas.count && !atomic_load(&fragment->decoded[record->schema]))
        needle__object_wave_want(wave, fragment->objects, fragment->schemas.offset,
                                 NEEDLE__MIN(fragment->schemas.size, 1 << 20));
    return NEEDLE_OK;
}

void needle__fragment_want_files(const needle__fragment *fragment, needle__object_wave *wave)
{
    needle__object_wave_want(wave, fragment->objects, fragment->files.offset, fragment->files.size);
    needle__object_wave_want(wave, fragment->objects, fragment->names.offset, fragment->names.size);
    needle__object_wave_want(wave, fragment->objects, fragment->schemas.offset, fragment->schemas.size);
}

needle_status needle__fragment_relocate(needle__fragment *fragment, const needle__relocation *relocation,
                                        needle_error *err)
{
    fragment->uris = needle__calloc(fragment->file_count, sizeof *fragment->uris);
    if (!fragment->uris)
        return needle__no_memory(err);
    fragment->relocation = relocation;
    return NEEDLE_OK;
}

static needle_status relocate_file(needle__fragment *fragment, uint64_t file, needle__file_entry *entry,
                                   needle_error *err)
{
    const char *uri = atomic_load(&fragment->uris[file]);
    if (!uri) {
        pthread_mutex_lock(&fragment->lock);
        uri = needle__relocate(fragment->relocation, entry->uri, &fragment->arena);
        pthread_mutex_unlock(&fragment->lock);
        if (!uri)
            return needle__no_memory(err);
        atomic_store(&fragment->uris[file], uri);
    }
    entry->moved = uri != entry->uri;
    entry->uri = uri;
    return NEEDLE_OK;
}

needle_status needle__fragment_file(const needle__fragment *fragment, uint64_t file, needle__file_entry *out,
                                    const needle__control *control, needle_error *err)
{
    needle__bytes names;
    NEEDLE__TRY(read_record(fragment, file, &out->record, control, err));
    NEEDLE__TRY(read_part(fragment, &fragment->names, out->record->names, &names, control, err));
    if (!needle__fragment_decode_names(names, out) || out->record->schema >= fragment->schemas.count)
        return needle__object_damaged(fragment->objects, "bad file dictionary", err);
    return fragment->relocation ? relocate_file((needle__fragment *)fragment, file, out, err) : NEEDLE_OK;
}

needle_status needle__fragment_map(const needle__fragment *fragment, const needle__file_record *record,
                                   needle__bytes *out, const needle__control *control, needle_error *err)
{
    if (record->map.offset % 8 != 0)
        return needle__object_damaged(fragment->objects, "bad file dictionary", err);
    return read_part(fragment, &fragment->maps, record->map, out, control, err);
}

needle_status needle__fragment_stored_schema(const needle__fragment *fragment, uint32_t number,
                                             needle__bytes *out, const needle__control *control,
                                             needle_error *err)
{
    needle__span place = {number * sizeof place, sizeof place};
    NEEDLE__TRY(read_part(fragment, &fragment->schemas, place, out, control, err));
    memcpy(&place, out->next, sizeof place);
    return read_part(fragment, &fragment->schemas, place, out, control, err);
}

needle_status needle__fragment_schema(needle__fragment *fragment, uint32_t number, const needle__schema **out,
                                      const needle__control *control, needle_error *err)
{
    *out = atomic_load_explicit(&fragment->decoded[number], memory_order_acquire);
    if (*out)
        return NEEDLE_OK;
    needle__bytes stored;
    NEEDLE__TRY(needle__fragment_stored_schema(fragment, number, &stored, control, err));
    pthread_mutex_lock(&fragment->lock);
    needle__schema *schema = atomic_load(&fragment->decoded[number]);
    needle_status st = schema ? NEEDLE_OK : needle__schema_decode(&fragment->arena, stored, &schema, err);
    if (st == NEEDLE_OK)
        atomic_store(&fragment->decoded[number], schema);
    pthread_mutex_unlock(&fragment->lock);
    *out = schema;
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", fragment->objects->uri);
}

void needle__fragment_stored_identity(const needle__file_entry *file, needle__identity *out)
{
    *out = (needle__identity){.size = file->record->size, .mtime_ns = file->record->mtime_ns};
    memcpy(out->tag, file->tag, strnlen(file->tag, sizeof out->tag - 1));
}

void needle__fragment_file_identity(const needle__file_entry *file, needle__identity *out)
{
    if (file->moved && file->record->flags & NEEDLE__FILE_CHECKSUMS)
        *out = needle__identity_of_size(file->record->size);
    else
        needle__fragment_stored_identity(file, out);
}

void needle__fragment_encode_names(const char *uri, const char *tag, const needle__partition_value *values,
                                   size_t count, needle__buf *out)
{
    needle__buf_append(out, uri, strlen(uri) + 1);
    needle__buf_append(out, tag, strlen(tag) + 1);
    for (size_t i = 0; i < count; i++) {
        const char *name = values[i].name ? values[i].name : "";
        needle__buf_append(out, name, strlen(name) + 1);
        needle__buf_varint(out, (uint64_t)(uint32_t)values[i].id << 1 | (values[i].text.data != NULL));
        if (values[i].text.data)
            needle__buf_sized(out, values[i].text.data, values[i].text.size);
    }
}

static bool take_string(needle__bytes *in, const char **out)
{
    const uint8_t *end = in->left > 0 ? memchr(in->next, 0, in->left) : NULL, *taken;
    *out = (const char *)in->next;
    return end && needle__bytes_take(in, (size_t)(end + 1 - in->next), &taken);
}

bool needle__fragment_decode_names(needle__bytes names, needle__file_entry *out)
{
    out->names = out->values = names;
    out->moved = false;
    return take_string(&out->values, &out->uri) && take_string(&out->values, &out->tag) &&
           strlen(out->tag) < NEEDLE__TAG_SIZE;
}

bool needle__fragment_next_value(needle__bytes *values, needle__partition_value *out)
{
    uint64_t head;
    needle__bytes text = {0};
    if (!take_string(values, &out->name) || !needle__bytes_varint(values, &head) ||
        (head & 1 && !needle__bytes_sized(values, &text)))
        return false;
    out->id = (int32_t)(uint32_t)(head >> 1);
    out->text = (needle_text){(const char *)text.next, text.left};
    return true;
}

needle_status needle__fragment_decode_values(needle__arena *arena, needle__bytes values,
                                             const needle__partition_value **out, size_t *count,
                                             needle_error *err)
{
    needle__partition_value value;
    *count = 0;
    for (needle__bytes rest = values; needle__fragment_next_value(&rest, &value);)
        ++*count;
    needle__partition_value *all = needle__arena_alloc(arena, *count, sizeof *all);
    for (size_t i = 0; all && i < *count; i++)
        needle__fragment_next_value(&values, &all[i]);
    *out = all;
    return all ? NEEDLE_OK : needle__no_memory(err);
}

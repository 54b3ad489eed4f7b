#include "source/delta/memo.h"

#include <stdio.h>

#include "base/memory.h"
#include "store/uri.h"

enum { MEMO_VERSION = 1 };

static int append_json(const char *text, size_t size, void *out)
{
    return needle__buf_append(out, text, size) ? 0 : -1;
}

static void put_json(const json_t *json, needle__buf *out)
{
    out->failed |= json_dump_callback(json, append_json, out, JSON_COMPACT) != 0;
    needle__buf_byte(out, 0);
}

static void put_file(const needle__delta_file *file, const char *folder, size_t folder_size, needle__buf *out)
{
    const char *below = needle__uri_below(file->uri, folder, folder_size);
    needle__buf_byte(out, below != NULL);
    needle__buf_terminated(out, below ? below : file->uri);
    needle__buf_varint(out, file->size);
    needle__buf_sized(out, file->values.next, file->values.left);
    needle__buf_byte(out, (uint8_t)file->vector.storage);
    if (!file->vector.storage)
        return;
    needle__buf_terminated(out, file->vector.text);
    needle__buf_varint(out, file->vector.offset);
    needle__buf_varint(out, file->vector.size);
    needle__buf_varint(out, file->vector.rows);
}

needle_status needle__delta_memo_write(const char *folder, const needle__delta_snapshot *s,
                                       const needle__field *mapping, needle__buf *out, needle_error *err)
{
    size_t folder_size = strlen(folder);
    needle__buf_varint(out, MEMO_VERSION);
    needle__field_encode(mapping, out);
    needle__buf_terminated(out, folder);
    needle__buf_varint(out, (uint64_t)s->version);
    needle__buf_varint(out, (uint64_t)s->timestamp_ms);
    needle__buf_terminated(out, s->witness);
    needle__buf_varint(out, s->witness_identity.size);
    needle__buf_varint(out, (uint64_t)s->witness_identity.mtime_ns);
    needle__buf_terminated(out, s->witness_identity.tag);
    put_json(s->protocol, out);
    put_json(s->metadata, out);
    for (size_t i = 0; i < s->file_count; i++)
        put_file(&s->files[i], folder, folder_size, out);
    return needle__buf_status(out, err);
}

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT,
                        "the index's record of the Delta log is damaged; build a new index");
}

static bool take_signed(needle__bytes *in, int64_t *out)
{
    return needle__bytes_varint(in, (uint64_t *)out);
}

static bool take_vector(needle__bytes *in, needle__delta_vector *out)
{
    if (!needle__bytes_copy(in, &out->storage, 1))
        return false;
    return !out->storage || (needle__bytes_string(in, &out->text) && needle__bytes_varint(in, &out->offset) &&
                             needle__bytes_varint(in, &out->size) && needle__bytes_varint(in, &out->rows));
}

static needle_status take_file(needle__bytes *in, const char *folder, size_t folder_size,
                               needle__delta_snapshot *s, needle_error *err)
{
    needle__delta_file file = {0};
    uint8_t below;
    if (!needle__bytes_copy(in, &below, 1) || !needle__bytes_string(in, &file.uri) ||
        !needle__bytes_varint(in, &file.size) || !needle__bytes_sized(in, &file.values) ||
        !take_vector(in, &file.vector))
        return damaged(err);
    if (below) {
        size_t size = strlen(file.uri) + 1;
        char *uri = needle__arena_alloc(&s->arena, folder_size + 1 + size, 1);
        if (!uri)
            return needle__no_memory(err);
        *(char *)mempcpy(uri, folder, folder_size) = '/';
        memcpy(uri + folder_size + 1, file.uri, size);
        file.uri = uri;
    }
    return needle__delta_snapshot_add(s, &file, err);
}

static needle_status take_snapshot(needle__bytes in, const char *folder, needle__delta_snapshot *s,
                                   needle_error *err)
{
    needle__identity *identity = &s->witness_identity;
    const char *tag, *protocol, *metadata;
    if (!take_signed(&in, &s->timestamp_ms) || !needle__bytes_string(&in, &s->witness) ||
        !needle__bytes_varint(&in, &identity->size) || !take_signed(&in, &identity->mtime_ns) ||
        !needle__bytes_string(&in, &tag) || !needle__bytes_string(&in, &protocol) ||
        !needle__bytes_string(&in, &metadata))
        return damaged(err);
    s->had_indexed_id = true;
    snprintf(identity->tag, sizeof identity->tag, "%s", tag);
    NEEDLE__TRY(needle__doc_parse(needle__hash_key(protocol), &s->protocol, err));
    NEEDLE__TRY(needle__doc_parse(needle__hash_key(metadata), &s->metadata, err));
    for (size_t folder_size = strlen(folder); in.left > 0;)
        NEEDLE__TRY(take_file(&in, folder, folder_size, s, err));
    return NEEDLE_OK;
}

needle_status needle__delta_memo_read(needle__arena *arena, needle__bytes memo, const char *folder,
                                      needle__delta_snapshot *s, needle__field *mapping, needle_error *err)
{
    uint64_t version;
    const char *former;
    if (!needle__bytes_varint(&memo, &version))
        return damaged(err);
    if (version != MEMO_VERSION)
        return needle__fail(
            err, NEEDLE_EVERSION,
            "the index's record of the Delta log is from a newer Needle; upgrade to that one");
    NEEDLE__TRY(needle__field_decode(arena, &memo, mapping, err));
    if (!needle__bytes_string(&memo, &former) || !take_signed(&memo, &s->version) || s->version < 0)
        return damaged(err);
    return strcmp(former, folder) == 0 ? take_snapshot(memo, folder, s, err) : NEEDLE_OK;
}

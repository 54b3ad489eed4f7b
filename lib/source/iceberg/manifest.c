/* The field ids and names are those of the specification's sections "Manifest Lists" and "Manifests". */
#include "source/iceberg/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/memory.h"
#include "source/iceberg/partition.h"

enum { STATUS_EXISTING = 0, STATUS_ADDED = 1, STATUS_DELETED = 2 };
enum { INHERIT = -1, FULL_BLOCK = 16000 }; /* no common writer starts another block sooner */

#define FILE_PATH_ID 2147483546 /* of a position delete file's first column */

static bool get_long(needle__avro_value record, int64_t id, const char *name, int64_t *out)
{
    return needle__avro_get_long(needle__avro_field(record, id, name), out);
}

static bool get_count(needle__avro_value record, int64_t id, const char *name, uint64_t *out)
{
    int64_t value = -1;
    get_long(record, id, name, &value);
    *out = (uint64_t)value;
    return value >= 0;
}

static bool get_text(needle__avro_value record, int64_t id, const char *name, needle__bytes *out)
{
    return needle__avro_get_bytes(needle__avro_field(record, id, name), out) && out->left > 0 &&
           !memchr(out->next, '\0', out->left);
}

static bool has_key_metadata(needle__avro_value record, int64_t id)
{
    needle__bytes key;
    return needle__avro_get_bytes(needle__avro_field(record, id, "key_metadata"), &key) && key.left > 0;
}

static needle_status lacks(const char *name, needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "an entry's \"%s\" is missing or malformed", name);
}

static needle_status read_listed(needle__arena *arena, needle__avro_value record, needle__buf *out,
                                 needle_error *err)
{
    needle__ice_manifest manifest = {.length = -1, .spec_id = -1, .live_files = -1};
    needle__bytes path;
    if (!get_text(record, 500, "manifest_path", &path))
        return lacks("manifest_path", err);
    if (has_key_metadata(record, 519))
        return needle__ice_encrypted(err);
    get_long(record, 501, "manifest_length", &manifest.length);
    get_long(record, 502, "partition_spec_id", &manifest.spec_id);
    get_long(record, 517, "content", &manifest.content);
    /* It is 0 in version 1, which has no deletes. At 0 they would reach next to nothing. */
    bool numbered = get_long(record, 515, "sequence_number", &manifest.sequence);
    if (manifest.sequence < 0 || (!numbered && manifest.content != 0))
        return lacks("sequence_number", err);

    uint64_t added, existing;
    if ((get_count(record, 504, "added_files_count", &added) ||
         get_count(record, 504, "added_data_files_count", &added)) &&
        (get_count(record, 505, "existing_files_count", &existing) ||
         get_count(record, 505, "existing_data_files_count", &existing)))
        manifest.live_files = (int64_t)(added + existing);
    manifest.path = needle__arena_copy(arena, path.next, path.left);
    return manifest.path && needle__buf_append(out, &manifest, sizeof manifest) ? NEEDLE_OK
                                                                                : needle__no_memory(err);
}

needle_status needle__ice_list_read(needle__arena *arena, needle__bytes file, needle__buf *out,
                                    bool *open_ended, needle_error *err)
{
    needle__avro avro;
    needle__avro_value record;
    needle_status st = needle__avro_open(&avro, file, err);
    while (st == NEEDLE_OK && (st = needle__avro_next(&avro, &record, err)) == NEEDLE_OK && record.type)
        st = read_listed(arena, record, out, err);
    *open_ended = avro.block_size == 0 || avro.block_size >= FULL_BLOCK;
    needle__avro_close(&avro);
    return st;
}

typedef struct {
    const needle__ice_manifest *manifest;
    const needle__ice_spec *spec;
    needle__buf partition;
    needle__buf ids;
    int64_t live_files;
    needle__buf *out;
} packer;

static bool is_format(needle__bytes format, const char *name)
{
    return format.left == strlen(name) && strncasecmp((const char *)format.next, name, format.left) == 0;
}

static needle_status read_content(const packer *p, needle__avro_value file, needle__ice_content *out,
                                  needle_error *err)
{
    int64_t content = NEEDLE__ICE_DATA;
    needle__bytes format;
    get_long(file, 134, "content", &content);
    if (content < NEEDLE__ICE_DATA || content > NEEDLE__ICE_EQUALITY)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "content type %" PRId64 " is unknown; upgrade Needle",
                            content);
    if ((content != NEEDLE__ICE_DATA) != p->manifest->content)
        return needle__fail(err, NEEDLE_ECORRUPT, "it is in the wrong kind of manifest");
    if (!get_text(file, 101, "file_format", &format))
        return lacks("file_format", err);
    if (has_key_metadata(file, 131))
        return needle__ice_encrypted(err);
    *out = (needle__ice_content)content;
    if (content == NEEDLE__ICE_POSITIONS && is_format(format, "puffin"))
        *out = NEEDLE__ICE_VECTOR;
    else if (!is_format(format, "parquet"))
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "%.*s %s files are not supported; set the table's write format to parquet, and run "
            "rewrite_data_files with rewrite-all",
            (int)NEEDLE__MIN(format.left, 32), (const char *)format.next, content ? "delete" : "data");
    return NEEDLE_OK;
}

/* The bound that a map of bounds has for the column `file_path`. */
static needle__bytes path_bound(needle__avro_value bounds)
{
    needle__bytes bound = {0};
    needle__avro_iterator pairs = needle__avro_iterate(bounds);
    for (needle__avro_value pair; needle__avro_iterator_next(&pairs, &pair);) {
        int64_t id;
        if (needle__avro_get_long(needle__avro_child(pair, 0), &id) && id == FILE_PATH_ID)
            needle__avro_get_bytes(needle__avro_child(pair, 1), &bound);
    }
    return bound;
}

/* The only data file that position deletes name, if the entry says so outright or by equal bounds. */
static needle__bytes read_target(needle__avro_value file)
{
    needle__bytes target, none = {0};
    if (get_text(file, 143, "referenced_data_file", &target))
        return target;
    target = path_bound(needle__avro_field(file, 125, "lower_bounds"));
    return needle__bytes_compare(target, path_bound(needle__avro_field(file, 128, "upper_bounds"))) == 0
               ? target
               : none;
}

static int compare_ids(const void *a, const void *b)
{
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

static needle_status read_ids(needle__avro_value list, needle__buf *ids, needle_error *err)
{
    size_t count = 0;
    needle__avro_iterator items = needle__avro_iterate(list);
    for (needle__avro_value item; needle__avro_iterator_next(&items, &item); count++) {
        int64_t id;
        if (!needle__avro_get_long(item, &id) || id != (int32_t)id)
            return lacks("equality_ids", err);
        needle__buf_append(ids, &(int32_t){(int32_t)id}, sizeof(int32_t));
    }
    if (count == 0)
        return lacks("equality_ids", err);
    NEEDLE__TRY(needle__buf_status(ids, err));
    qsort(ids->data, count, sizeof(int32_t), compare_ids);
    return NEEDLE_OK;
}

static void pack_text(needle__buf *out, needle__bytes text)
{
    needle__buf_sized(out, text.next, text.left);
    needle__buf_byte(out, '\0');
}

static needle_status pack_file(packer *p, needle__avro_value file, needle__bytes path, int64_t sequence,
                               needle_error *err)
{
    needle__ice_entry entry = {0};
    needle__bytes target = {0};
    p->partition.size = p->ids.size = 0;
    NEEDLE__TRY(read_content(p, file, &entry.content, err));
    NEEDLE__TRY(needle__ice_partition_encode(p->spec, needle__avro_field(file, 102, "partition"),
                                             &p->partition, err));
    if (!get_count(file, 103, "record_count", &entry.rows))
        return lacks("record_count", err);
    if (!get_count(file, 104, "file_size_in_bytes", &entry.size))
        return lacks("file_size_in_bytes", err);
    if (entry.content == NEEDLE__ICE_EQUALITY)
        NEEDLE__TRY(read_ids(needle__avro_field(file, 135, "equality_ids"), &p->ids, err));
    else if (entry.content != NEEDLE__ICE_DATA)
        target = read_target(file);
    if (entry.content == NEEDLE__ICE_VECTOR &&
        (target.left == 0 || !get_count(file, 144, "content_offset", &entry.blob_offset) ||
         !get_count(file, 145, "content_size_in_bytes", &entry.blob_size)))
        return needle__fail(err, NEEDLE_ECORRUPT, "a deletion vector lacks its data file, offset or size");

    needle__buf_byte(p->out, (uint8_t)entry.content);
    pack_text(p->out, path);
    needle__buf_varint(p->out, needle__zigzag(sequence));
    needle__buf_varint(p->out, entry.size);
    needle__buf_varint(p->out, entry.rows);
    needle__buf_sized(p->out, p->partition.data, p->partition.size);
    if (entry.content != NEEDLE__ICE_DATA) {
        pack_text(p->out, target);
        needle__buf_varint(p->out, entry.blob_offset);
        needle__buf_varint(p->out, entry.blob_size);
        needle__buf_sized(p->out, p->ids.data, p->ids.size);
    }
    return needle__buf_status(p->out, err);
}

static needle_status pack_entry(packer *p, needle__avro_value entry, needle_error *err)
{
    int64_t status, sequence = INHERIT;
    if (!get_long(entry, 0, "status", &status) || status < STATUS_EXISTING || status > STATUS_DELETED)
        return lacks("status", err);
    if (status == STATUS_DELETED)
        return NEEDLE_OK;
    /* Only an added entry may inherit, or any in a manifest from version 1, where all are 0. */
    if (get_long(entry, 3, "sequence_number", &sequence)
            ? sequence < 0
            : status != STATUS_ADDED && p->manifest->sequence != 0)
        return lacks("sequence_number", err);

    needle__avro_value file = needle__avro_field(entry, 2, "data_file");
    needle__bytes path;
    if (!get_text(file, 100, "file_path", &path))
        return lacks("file_path", err);
    p->live_files++;
    needle_status st = pack_file(p, file, path, sequence, err);
    return st == NEEDLE_OK ? st
                           : needle__error_prefix(err, st, "%.*s", (int)path.left, (const char *)path.next);
}

static needle_status find_spec(const needle__ice_metadata *table, const needle__avro *avro, packer *p,
                               needle_error *err)
{
    int64_t id = p->manifest->spec_id;
    if (id < 0) {
        needle__bytes stated = needle__avro_header(avro, "partition-spec-id");
        char text[24] = "0";
        if (stated.next)
            snprintf(text, sizeof text, "%.*s", (int)NEEDLE__MIN(stated.left, sizeof text),
                     (const char *)stated.next);
        needle__ice_number(text, &id);
    }
    p->spec = needle__ice_metadata_spec(table, id);
    if (!p->spec)
        return needle__fail(err, NEEDLE_ECORRUPT, "the table lacks its partition spec %" PRId64, id);
    return NEEDLE_OK;
}

/* A file that was cut between two blocks is still valid Avro. The counts are the better witness, because
 * tools that move a table rewrite its manifests and leave their old lengths in the list. */
static needle_status check_whole(const packer *p, size_t size, needle_error *err)
{
    const needle__ice_manifest *listed = p->manifest;
    if (p->live_files < listed->live_files)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "it is cut short: it has %" PRId64 " of the %" PRId64
                            " files that the manifest list counts",
                            p->live_files, listed->live_files);
    if (listed->live_files < 0 && (int64_t)size < listed->length)
        return needle__fail(err, NEEDLE_ECORRUPT, "it is cut short: it has %zu of %" PRId64 " bytes", size,
                            listed->length);
    return NEEDLE_OK;
}

needle_status needle__ice_manifest_pack(const needle__ice_metadata *table,
                                        const needle__ice_manifest *manifest, needle__bytes file,
                                        needle__buf *out, needle_error *err)
{
    packer p = {.manifest = manifest, .out = out};
    needle__avro avro;
    needle__avro_value entry;
    needle_status st = needle__avro_open(&avro, file, err);
    if (st == NEEDLE_OK)
        st = find_spec(table, &avro, &p, err);
    while (st == NEEDLE_OK && (st = needle__avro_next(&avro, &entry, err)) == NEEDLE_OK && entry.type)
        st = pack_entry(&p, entry, err);
    if (st == NEEDLE_OK)
        st = check_whole(&p, file.left, err);
    needle__avro_close(&avro);
    needle__buf_release(&p.partition);
    needle__buf_release(&p.ids);
    return st;
}

static bool unpack_text(needle__bytes *in, const char **out)
{
    needle__bytes text;
    const uint8_t *end;
    if (!needle__bytes_sized(in, &text) || !needle__bytes_take(in, 1, &end) || *end != '\0')
        return false;
    *out = (const char *)text.next;
    return true;
}

bool needle__ice_entry_unpack(needle__bytes *in, int64_t sequence, needle__ice_entry *out)
{
    uint8_t content;
    *out = (needle__ice_entry){.target = ""};
    if (!needle__bytes_copy(in, &content, 1) || content > NEEDLE__ICE_VECTOR ||
        !unpack_text(in, &out->path) || !needle__avro_long(in, &out->sequence) ||
        !needle__bytes_varint(in, &out->size) || !needle__bytes_varint(in, &out->rows) ||
        !needle__bytes_sized(in, &out->partition))
        return false;
    out->content = (needle__ice_content)content;
    if (out->sequence == INHERIT)
        out->sequence = sequence;
    return content == NEEDLE__ICE_DATA ||
           (unpack_text(in, &out->target) && needle__bytes_varint(in, &out->blob_offset) &&
            needle__bytes_varint(in, &out->blob_size) && needle__bytes_sized(in, &out->ids));
}

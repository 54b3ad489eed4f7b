/* A Puffin file is magic, blobs, and a footer: magic, JSON, its size, flags, magic. The manifest says where
 * each vector lies, so the footer serves only to show that the file is whole. */
#include <inttypes.h>

#include "source/formats/roaring/deletion_vector.h"
#include "source/iceberg/delete_files.h"

enum { MAGIC_SIZE = 4, TAIL_SIZE = 12, FOOTER_COMPRESSED = 1 };

static bool is_magic(const uint8_t *bytes)
{
    return memcmp(bytes, "PFA1", MAGIC_SIZE) == 0;
}

static needle_status check_frame(needle__bytes file, needle_error *err)
{
    size_t frame = 2 * MAGIC_SIZE + TAIL_SIZE;
    if (file.left < frame || !is_magic(file.next) || !is_magic(file.next + file.left - MAGIC_SIZE))
        return needle__fail(err, NEEDLE_ECORRUPT, "it is cut short, or is not a Puffin file");
    const uint8_t *tail = file.next + file.left - TAIL_SIZE;
    size_t size = needle__load32(tail);
    if (size > file.left - frame || !is_magic(tail - size - MAGIC_SIZE))
        return needle__fail(err, NEEDLE_ECORRUPT, "its Puffin footer is corrupt");
    if (needle__load32(tail + sizeof(uint32_t)) & FOOTER_COMPRESSED)
        return NEEDLE_OK;
    json_t *footer;
    needle_status st = needle__doc_parse((needle__bytes){tail - size, size}, &footer, err);
    json_decref(footer);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "Puffin footer");
}

needle_status needle__ice_puffin_load(const needle__ice_table *table, const needle__ice_entry *vector,
                                      needle__ice_delete_set *into, needle_error *err)
{
    NEEDLE__TRY(needle__ice_fetch(table, vector->path, &into->data, err));
    needle_status st = check_frame(needle__buf_bytes(&into->data), err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", vector->path);
}

static needle_status read_vector(needle__bytes file, const needle__ice_entry *vector, needle__buf *ranges,
                                 needle_error *err)
{
    needle__bytes blob = {NULL, vector->blob_size};
    uint64_t rows;
    if (!needle__bytes_take(&file, vector->blob_offset, &blob.next) ||
        !needle__bytes_take(&file, blob.left, &blob.next))
        return needle__fail(err, NEEDLE_ECORRUPT, "it lies past the end of the file");
    NEEDLE__TRY(needle__vector_decode(blob, ranges, &rows, err));
    if (rows != vector->rows)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "it holds %" PRIu64 " rows, but the manifest counts %" PRIu64, rows,
                            vector->rows);
    return NEEDLE_OK;
}

needle_status needle__ice_puffin_apply(const needle__ice_delete_set *loaded, const needle__ice_entry *vector,
                                       needle__buf *ranges, needle_error *err)
{
    needle_status st = read_vector(needle__buf_bytes(&loaded->data), vector, ranges, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "%s: deletion vector at byte %" PRIu64, vector->path,
                                    vector->blob_offset);
    return st;
}

#include "source/formats/avro/reader.h"

#include "base/memory.h"

enum { MAGIC_SIZE = 4, SYNC_SIZE = 16 };

static bool spells(needle__bytes bytes, const char *text)
{
    return bytes.left == strlen(text) && memcmp(bytes.next, text, bytes.left) == 0;
}

/* Steps over the header's map, and notes the value of `wanted` on the way. */
static bool walk_header(needle__bytes *in, const char *wanted, needle__bytes *found)
{
    for (uint64_t count; needle__avro_block(in, &count);) {
        if (count == 0)
            return true;
        while (count-- > 0) {
            needle__bytes key, value;
            if (!needle__avro_bytes(in, &key) || !needle__avro_bytes(in, &value))
                return false;
            if (spells(key, wanted))
                *found = value;
        }
    }
    return false;
}

needle__bytes needle__avro_header(const needle__avro *avro, const char *key)
{
    needle__bytes in = avro->header, value = {0};
    walk_header(&in, key, &value);
    return value;
}

static needle_status choose_codec(needle__avro *avro, needle_error *err)
{
    needle__bytes name = needle__avro_header(avro, "avro.codec");
    if (spells(name, "deflate"))
        avro->decompress = needle__decompress_deflate;
    else if (spells(name, "snappy"))
        avro->decompress = needle__decompress_snappy;
    else if (spells(name, "zstandard") || spells(name, "zstd"))
        avro->decompress = needle__decompress_zstd;
    else if (name.next && !spells(name, "null"))
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "the Avro codec \"%.*s\" is not supported; rewrite the manifests with gzip, snappy or zstd",
            (int)NEEDLE__MIN(name.left, 64), (const char *)name.next);
    return NEEDLE_OK;
}

needle_status needle__avro_open(needle__avro *avro, needle__bytes file, needle_error *err)
{
    *avro = (needle__avro){0};
    const uint8_t *magic;
    if (!needle__bytes_take(&file, MAGIC_SIZE, &magic) || memcmp(magic, "Obj\x01", MAGIC_SIZE) != 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "it is not an Avro file");
    avro->header = file;
    needle__bytes schema = {0};
    if (!walk_header(&file, "avro.schema", &schema) || !needle__bytes_take(&file, SYNC_SIZE, &avro->sync))
        return needle__fail(err, NEEDLE_ECORRUPT, "its Avro header is cut short or corrupt");
    avro->rest = file;
    NEEDLE__TRY(choose_codec(avro, err));
    return needle__avro_type_parse(&avro->arena, schema, &avro->type, err);
}

void needle__avro_close(needle__avro *avro)
{
    needle__buf_release(&avro->decompressed);
    needle__arena_release(&avro->arena);
    *avro = (needle__avro){0};
}

static needle_status open_block(needle__avro *avro, needle_error *err)
{
    const uint8_t *sync;
    if (!needle__avro_long(&avro->rest, &avro->block_records) || avro->block_records < 0 ||
        !needle__avro_bytes(&avro->rest, &avro->block) ||
        !needle__bytes_take(&avro->rest, SYNC_SIZE, &sync) || memcmp(sync, avro->sync, SYNC_SIZE) != 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "an Avro block is cut short or corrupt");
    if (avro->decompress) {
        avro->decompressed.size = 0;
        NEEDLE__TRY(avro->decompress(avro->block, &avro->decompressed, err));
        avro->block = needle__buf_bytes(&avro->decompressed);
    }
    avro->block_size = avro->block.left;
    return NEEDLE_OK;
}

needle_status needle__avro_next(needle__avro *avro, needle__avro_value *record, needle_error *err)
{
    *record = (needle__avro_value){0};
    while (avro->block_records == 0) {
        if (avro->block.left > 0)
            return needle__fail(err, NEEDLE_ECORRUPT, "an Avro block is longer than its records");
        if (avro->rest.left == 0)
            return NEEDLE_OK;
        NEEDLE__TRY(open_block(avro, err));
    }
    needle__bytes start = avro->block;
    if (!needle__avro_type_skip(&avro->type, &avro->block) || avro->block.left == start.left)
        return needle__fail(err, NEEDLE_ECORRUPT, "an Avro record is corrupt");
    avro->block_records--;
    *record = (needle__avro_value){&avro->type, {start.next, start.left - avro->block.left}};
    return NEEDLE_OK;
}

static bool has_kind(needle__avro_value value, needle__avro_kind kind)
{
    return value.type && value.type->kind == kind;
}

needle__avro_iterator needle__avro_iterate(needle__avro_value parent)
{
    if (has_kind(parent, NEEDLE__AVRO_RECORD))
        return (needle__avro_iterator){.parent = parent, .left = parent.type->child_count};
    if (has_kind(parent, NEEDLE__AVRO_ARRAY))
        return (needle__avro_iterator){.parent = parent};
    return (needle__avro_iterator){0};
}

/* Follows a union to its branch. A null gets no type. */
static needle__avro_value resolve(needle__avro_value value)
{
    if (has_kind(value, NEEDLE__AVRO_UNION)) {
        int64_t branch;
        if (!needle__avro_long(&value.bytes, &branch) || (uint64_t)branch >= value.type->child_count)
            return (needle__avro_value){0};
        value.type = &value.type->children[branch];
    }
    return has_kind(value, NEEDLE__AVRO_NULL) ? (needle__avro_value){0} : value;
}

/* Moves to the start of the next child. False at the end. */
static bool advance(needle__avro_iterator *it)
{
    const needle__avro_type *type = it->parent.type;
    if (!type || (it->last && !needle__avro_type_skip(it->last, &it->parent.bytes)))
        return false;
    bool is_array = type->kind == NEEDLE__AVRO_ARRAY;
    if (is_array && it->left == 0 && !needle__avro_block(&it->parent.bytes, &it->left))
        return false;
    if (it->left == 0)
        return false;
    it->last = is_array ? type->children : &type->children[type->child_count - it->left];
    it->left--;
    return true;
}

bool needle__avro_iterator_next(needle__avro_iterator *it, needle__avro_value *child)
{
    if (!advance(it)) {
        *it = (needle__avro_iterator){0};
        return false;
    }
    *child = resolve((needle__avro_value){it->last, it->parent.bytes});
    return true;
}

needle__avro_value needle__avro_child(needle__avro_value parent, size_t position)
{
    if (has_kind(parent, NEEDLE__AVRO_RECORD) && position >= parent.type->child_count)
        return (needle__avro_value){0};
    needle__avro_iterator it = needle__avro_iterate(parent);
    for (size_t i = 0; advance(&it); i++) {
        if (i == position)
            return resolve((needle__avro_value){it.last, it.parent.bytes});
    }
    return (needle__avro_value){0};
}

needle__avro_value needle__avro_field(needle__avro_value record, int64_t id, const char *name)
{
    return needle__avro_child(record,
                              record.type ? (size_t)needle__avro_type_find(record.type, id, name) : 0);
}

bool needle__avro_get_long(needle__avro_value value, int64_t *out)
{
    uint8_t truth;
    if (has_kind(value, NEEDLE__AVRO_BOOLEAN) && needle__bytes_copy(&value.bytes, &truth, sizeof truth)) {
        *out = truth != 0;
        return true;
    }
    return has_kind(value, NEEDLE__AVRO_LONG) && needle__avro_long(&value.bytes, out);
}

bool needle__avro_get_double(needle__avro_value value, double *out)
{
    float narrow;
    if (has_kind(value, NEEDLE__AVRO_FLOAT) && needle__bytes_copy(&value.bytes, &narrow, sizeof narrow)) {
        *out = narrow;
        return true;
    }
    return has_kind(value, NEEDLE__AVRO_DOUBLE) && needle__bytes_copy(&value.bytes, out, sizeof *out);
}

bool needle__avro_get_bytes(needle__avro_value value, needle__bytes *out)
{
    if (has_kind(value, NEEDLE__AVRO_FIXED) &&
        needle__bytes_take(&value.bytes, value.type->size, &out->next)) {
        out->left = value.type->size;
        return true;
    }
    return has_kind(value, NEEDLE__AVRO_BYTES) && needle__avro_bytes(&value.bytes, out);
}

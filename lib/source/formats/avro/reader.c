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

static needle_status make_decoder(needle__avro *avro, needle_error *err)
{
    avro_schema_t schema = needle__avro_type_schema(&avro->type);
    if (!schema)
        return needle__no_memory(err);
    avro->decoder = avro_generic_class_from_schema(schema);
    avro_schema_decref(schema);
    avro->reader = avro_reader_memory(NULL, 0);
    if (!avro->decoder || !avro->reader || avro_generic_value_new(avro->decoder, &avro->record) != 0)
        return needle__no_memory(err);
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
    NEEDLE__TRY(needle__avro_type_parse(&avro->arena, schema, &avro->type, err));
    return make_decoder(avro, err);
}

void needle__avro_close(needle__avro *avro)
{
    if (avro->record.self)
        avro_value_decref(&avro->record);
    if (avro->decoder)
        avro_value_iface_decref(avro->decoder);
    if (avro->reader)
        avro_reader_free(avro->reader);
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
    avro_reader_memory_set_source(avro->reader, (const char *)start.next,
                                  (int64_t)(start.left - avro->block.left));
    if (avro_value_read(avro->reader, &avro->record) != 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "an Avro record cannot be decoded: %s", avro_strerror());
    *record = (needle__avro_value){&avro->type, avro->record};
    return NEEDLE_OK;
}

static bool has_kind(needle__avro_value value, avro_type_t kind)
{
    return value.type && value.type->kind == kind;
}

size_t needle__avro_count(needle__avro_value parent)
{
    size_t count = 0;
    if (has_kind(parent, AVRO_RECORD))
        return parent.type->child_count;
    return has_kind(parent, AVRO_ARRAY) && avro_value_get_size(&parent.value, &count) == 0 ? count : 0;
}

needle__avro_value needle__avro_child(needle__avro_value parent, size_t position)
{
    needle__avro_value none = {0}, child = {0};
    if (position >= needle__avro_count(parent) ||
        avro_value_get_by_index(&parent.value, position, &child.value, NULL) != 0)
        return none;
    child.type = &parent.type->children[has_kind(parent, AVRO_RECORD) ? position : 0];
    if (has_kind(child, AVRO_UNION)) {
        int branch;
        avro_value_t whole = child.value;
        if (avro_value_get_discriminant(&whole, &branch) != 0 ||
            avro_value_get_current_branch(&whole, &child.value) != 0)
            return none;
        child.type = &child.type->children[branch];
    }
    return has_kind(child, AVRO_NULL) ? none : child;
}

needle__avro_value needle__avro_field(needle__avro_value record, int64_t id, const char *name)
{
    return needle__avro_child(record,
                              record.type ? (size_t)needle__avro_type_find(record.type, id, name) : 0);
}

bool needle__avro_get_long(needle__avro_value value, int64_t *out)
{
    int truth;
    if (has_kind(value, AVRO_BOOLEAN) && avro_value_get_boolean(&value.value, &truth) == 0) {
        *out = truth != 0;
        return true;
    }
    return has_kind(value, AVRO_INT64) && avro_value_get_long(&value.value, out) == 0;
}

bool needle__avro_get_double(needle__avro_value value, double *out)
{
    float narrow;
    if (has_kind(value, AVRO_FLOAT) && avro_value_get_float(&value.value, &narrow) == 0) {
        *out = narrow;
        return true;
    }
    return has_kind(value, AVRO_DOUBLE) && avro_value_get_double(&value.value, out) == 0;
}

bool needle__avro_get_bytes(needle__avro_value value, needle__bytes *out)
{
    const void *data;
    size_t size;
    if (has_kind(value, AVRO_BYTES)
            ? avro_value_get_bytes(&value.value, &data, &size) != 0
            : !has_kind(value, AVRO_FIXED) || avro_value_get_fixed(&value.value, &data, &size) != 0)
        return false;
    *out = (needle__bytes){size > 0 ? data : "", size};
    return true;
}

#include "source/delta/vector.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/memory.h"
#include "source/formats/roaring/deletion_vector.h"

enum { Z85_GROUP = 5, UUID_Z85_SIZE = 20, LARGEST_VECTOR = 1 << 30 };

uint64_t needle__delta_vector_digest(const needle__delta_vector *v)
{
    if (!v->storage)
        return 0;
    const uint64_t numbers[] = {(uint64_t)v->storage, v->offset, v->size, v->rows};
    return needle__hash(v->text, strlen(v->text), needle__hash(numbers, sizeof numbers, 0)) | 1;
}

/* Each five characters are a big-endian number of four bytes (ZeroMQ's RFC 32). */
static needle_status decode_z85(const char *text, needle__buf *out, needle_error *err)
{
    static const char digits[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    size_t size = strlen(text);
    bool valid = size % Z85_GROUP == 0 && strspn(text, digits) == size;
    for (size_t at = 0; valid && at < size; at += Z85_GROUP) {
        uint64_t number = 0;
        for (size_t i = 0; i < Z85_GROUP; i++)
            number = number * (sizeof digits - 1) + (uint64_t)(strchrnul(digits, text[at + i]) - digits);
        valid = number <= UINT32_MAX;
        needle__buf_append(out, &(uint32_t){__builtin_bswap32((uint32_t)number)}, sizeof(uint32_t));
    }
    return valid ? needle__buf_status(out, err)
                 : needle__fail(err, NEEDLE_ECORRUPT, "its text is not valid Z85");
}

static needle_status check_rows(const needle__delta_vector *v, uint64_t rows, needle_error *err)
{
    if (rows == v->rows)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECORRUPT, "it holds %" PRIu64 " rows, but the log counts %" PRIu64, rows,
                        v->rows);
}

static needle_status read_inline(const needle__delta_vector *v, needle__buf *bytes, needle__buf *ranges,
                                 needle_error *err)
{
    uint64_t rows;
    NEEDLE__TRY(decode_z85(v->text, bytes, err));
    if (bytes->size < v->size)
        return needle__fail(err, NEEDLE_ECORRUPT, "it is cut short");
    NEEDLE__TRY(needle__vector_decode_bare((needle__bytes){bytes->data, v->size}, ranges, &rows, err));
    return check_rows(v, rows, err);
}

/* The text is the name of a folder, which may be empty, and then the UUID in the file's name. */
static needle_status locate(const needle__delta_table *table, const char *text, needle__arena *arena,
                            const char **out, needle_error *err)
{
    size_t size = strlen(text);
    if (size < UUID_Z85_SIZE)
        return needle__fail(err, NEEDLE_ECORRUPT, "\"%s\" is too short to name its file", text);
    int prefix = (int)(size - UUID_Z85_SIZE);
    needle__buf uuid = {0}, uri = {0};
    needle_status st = decode_z85(text + prefix, &uuid, err);
    needle__buf_printf(&uri, "%s/%.*s%sdeletion_vector_", table->folder, prefix, text, prefix > 0 ? "/" : "");
    for (size_t i = 0; i < uuid.size; i++)
        needle__buf_printf(&uri, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid.data[i]);
    needle__buf_text(&uri, ".bin");
    *out = uri.failed ? NULL : needle__arena_copy(arena, uri.data, uri.size);
    needle__buf_release(&uuid);
    needle__buf_release(&uri);
    return st == NEEDLE_OK && !*out ? needle__no_memory(err) : st;
}

static needle_status read_stored(const needle__delta_table *table, const needle__delta_vector *v,
                                 const char *uri, needle__buf *bytes, needle__buf *ranges, needle_error *err)
{
    uint64_t rows;
    if (v->size > LARGEST_VECTOR || v->offset > INT64_MAX - 2ULL * LARGEST_VECTOR)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s: the log gives it an impossible size or offset", uri);
    needle__read read = {.uri = uri, .offset = v->offset, .size = v->size + NEEDLE__VECTOR_FRAME_SIZE};
    read.buffer = needle__buf_extend(bytes, read.size);
    if (!read.buffer)
        return needle__no_memory(err);
    needle_status st = needle__store_read(table->store, &read, 1, NULL, table->control, err);
    if (st == NEEDLE_ESTALE)
        return needle__fail(err, NEEDLE_ENOTFOUND, "%s is missing", uri);
    NEEDLE__TRY(st);
    st = needle__vector_decode(needle__buf_bytes(bytes), ranges, &rows, err);
    if (st == NEEDLE_OK)
        st = check_rows(v, rows, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", uri);
}

static needle_status read_vector(const needle__delta_table *table, const needle__delta_vector *v,
                                 needle__arena *arena, needle__buf *bytes, needle__buf *ranges,
                                 needle_error *err)
{
    const char *uri;
    if (v->storage == 'i')
        return read_inline(v, bytes, ranges, err);
    if (v->storage == 'u')
        NEEDLE__TRY(locate(table, v->text, arena, &uri, err));
    else if (v->storage == 'p')
        NEEDLE__TRY(needle__delta_resolve(arena, table->folder, v->text, &uri, err));
    else
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "the storage type \"%c\" is not supported", v->storage);
    return read_stored(table, v, uri, bytes, ranges, err);
}

needle_status needle__delta_vector_read(const needle__delta_table *table, const needle__delta_vector *vector,
                                        needle__buf *ranges, needle_error *err)
{
    needle__arena arena = {0};
    needle__buf bytes = {0};
    needle_status st = read_vector(table, vector, &arena, &bytes, ranges, err);
    needle__buf_release(&bytes);
    needle__arena_release(&arena);
    return st;
}

/* Exports fields and columns through the Arrow C Data interface. All the structures of one tree share one
 * allocation, which counts the structures that are not yet released. A consumer may therefore move any
 * child out and release it later, on any thread. */
#include <stdatomic.h>

#include "base/memory.h"
#include "column/arrow.h"
#include "column/scalar.h"

typedef struct {
    atomic_size_t live;
    char *next; /* the part not handed out yet */
    char bytes[];
} block;

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static block *block_new(size_t size, size_t structures)
{
    block *shared = needle__malloc(sizeof *shared + size);
    if (shared) {
        atomic_init(&shared->live, structures);
        shared->next = shared->bytes;
    }
    return shared;
}

static void *block_take(block *shared, size_t size)
{
    shared->next += padded(size);
    return shared->next - padded(size);
}

static void block_drop(block *shared)
{
    if (atomic_fetch_sub_explicit(&shared->live, 1, memory_order_acq_rel) == 1)
        free(shared);
}

enum { FORMAT_ROOM = 16, METADATA_ROOM = 128, MAP_NAME_ROOM = 8, MOST_BUFFERS = 3 };

static const char *extension_of(const needle__field *field)
{
    if (field->type == NEEDLE__UUID)
        return "arrow.uuid";
    return field->type == NEEDLE__JSON ? "arrow.json" : NULL;
}

static size_t schema_size(const needle__field *field, size_t *structures)
{
    size_t size = FORMAT_ROOM + MAP_NAME_ROOM + padded(field->name ? strlen(field->name) : 0) +
                  (field->has_id || extension_of(field) ? METADATA_ROOM : 0);
    ++*structures;
    for (size_t i = 0; i < field->child_count; i++)
        size += sizeof(struct ArrowSchema) + sizeof(void *) + schema_size(&field->children[i], structures);
    return size;
}

static const char *format_of(const needle__field *field, char *room)
{
    static const char *const plain[] = {
        [NEEDLE__NULL] = "n", [NEEDLE__BOOL] = "b",   [NEEDLE__DATE] = "tdD",     [NEEDLE__UTF8] = "u",
        [NEEDLE__JSON] = "u", [NEEDLE__BINARY] = "z", [NEEDLE__INTERVAL] = "tin", [NEEDLE__LIST] = "+l",
        [NEEDLE__MAP] = "+m", [NEEDLE__STRUCT] = "+s"};
    static const char *const sized[][4] = {{"c", "s", "i", "l"}, {"C", "S", "I", "L"}, {"", "e", "f", "g"}};
    static const char *const timed[][3] = {
        {"ttm", "ttu", "ttn"}, {"tsm:", "tsu:", "tsn:"}, {"tsm:UTC", "tsu:UTC", "tsn:UTC"}};
    static const char *const durations[] = {"tDs", "tDm", "tDu", "tDn"};
    if (plain[field->type])
        return plain[field->type];
    if (field->type <= NEEDLE__FLOAT)
        return sized[field->type - NEEDLE__INT][__builtin_ctz(field->width)];
    if (field->type == NEEDLE__TIME || field->type == NEEDLE__TIMESTAMP)
        return timed[field->type == NEEDLE__TIME ? 0 : 1 + field->utc][field->scale / 3 - 1];
    if (field->type == NEEDLE__DURATION)
        return durations[field->scale / 3];
    if (field->type == NEEDLE__DECIMAL) {
        char *end = stpcpy(needle__put_int(stpcpy(room, "d:"), field->precision), ",");
        stpcpy(needle__put_int(end, field->scale), field->width == 32 ? ",256" : "");
    } else {
        *needle__put_uint(stpcpy(room, "w:"), field->width) = '\0';
    }
    return room;
}

static char *put_sized(char *out, const char *text)
{
    int32_t size = (int32_t)strlen(text);
    return mempcpy(mempcpy(out, &size, sizeof size), text, (size_t)size);
}

static const char *metadata_of(const needle__field *field, block *shared)
{
    const char *extension = extension_of(field);
    int32_t count = (extension ? 2 : 0) + field->has_id;
    if (count == 0)
        return NULL;
    char *metadata = block_take(shared, METADATA_ROOM), *out = mempcpy(metadata, &count, sizeof count);
    if (extension) {
        out = put_sized(put_sized(out, NEEDLE__ARROW_EXTENSION), extension);
        out = put_sized(put_sized(out, NEEDLE__ARROW_EXTENSION_DATA), "");
    }
    if (field->has_id) {
        char id[sizeof "-2147483648"];
        *needle__put_int(id, field->id) = '\0';
        put_sized(put_sized(out, NEEDLE__ARROW_FIELD_ID), id);
    }
    return metadata;
}

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    }
    schema->release = NULL;
    block_drop(schema->private_data);
}

static void fill_schema(const needle__field *field, block *shared, struct ArrowSchema *out)
{
    const char *name = field->name ? field->name : "";
    *out = (struct ArrowSchema){.flags =
                                    field->nullable || field->type == NEEDLE__NULL ? ARROW_FLAG_NULLABLE : 0,
                                .n_children = (int64_t)field->child_count,
                                .release = release_schema,
                                .private_data = shared};
    out->format = format_of(field, block_take(shared, FORMAT_ROOM));
    out->name = memcpy(block_take(shared, strlen(name) + 1), name, strlen(name) + 1);
    out->metadata = metadata_of(field, shared);
    out->children = block_take(shared, field->child_count * sizeof(void *));
    for (size_t i = 0; i < field->child_count; i++) {
        out->children[i] = block_take(shared, sizeof(struct ArrowSchema));
        fill_schema(&field->children[i], shared, out->children[i]);
    }
    if (field->type == NEEDLE__MAP) { /* Arrow fixes these, whatever a file declared */
        struct ArrowSchema *entries = out->children[0];
        entries->name = "entries";
        entries->children[0]->name = "key";
        entries->children[1]->name = "value";
        entries->flags = entries->children[0]->flags = 0;
    }
}

needle_status needle__arrow_export_schema(const needle__field *field, struct ArrowSchema *out,
                                          needle_error *err)
{
    size_t structures = 0, size = schema_size(field, &structures);
    block *shared = block_new(size, structures);
    *out = (struct ArrowSchema){0};
    if (!shared)
        return needle__no_memory(err);
    fill_schema(field, shared, out);
    return NEEDLE_OK;
}

needle_status needle__arrow_check(const needle__column *column, needle_error *err)
{
    if (column->field->type == NEEDLE__MAP && column->children->children[0].null_count > 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "map \"%s\" has a null key, which Arrow does not allow",
                            column->field->name);
    for (size_t i = 0; i < column->field->child_count; i++) {
        if (column->children[i].children)
            NEEDLE__TRY(needle__arrow_check(&column->children[i], err));
    }
    return NEEDLE_OK;
}

/* Stands for a buffer without bytes, and for the offsets of no rows. */
static const _Alignas(64) uint8_t zeros[64];

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++) {
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
    }
    for (int64_t i = 0; i < array->n_buffers; i++) {
        if (array->buffers[i] != zeros)
            free((void *)array->buffers[i]);
    }
    array->release = NULL;
    block_drop(array->private_data);
}

static const void *take_buffer(needle__buf *buf)
{
    if (buf->size == 0)
        return zeros;
    const void *data = buf->data;
    *buf = (needle__buf){0};
    return data;
}

static size_t count_fields(const needle__field *field)
{
    size_t count = 1;
    for (size_t i = 0; i < field->child_count; i++)
        count += count_fields(&field->children[i]);
    return count;
}

static void fill_array(needle__column *column, block *shared, struct ArrowArray *out)
{
    const needle__field *field = column->field;
    *out = (struct ArrowArray){.length = (int64_t)column->length,
                               .null_count = (int64_t)column->null_count,
                               .n_children = (int64_t)field->child_count,
                               .release = release_array,
                               .private_data = shared};
    out->buffers = block_take(shared, MOST_BUFFERS * sizeof(void *));
    if (field->type != NEEDLE__NULL)
        out->buffers[out->n_buffers++] = column->null_count ? take_buffer(&column->validity) : NULL;
    if (needle__column_has_offsets(column))
        out->buffers[out->n_buffers++] = take_buffer(&column->offsets);
    if (field->type != NEEDLE__NULL && !needle__field_is_nested(field))
        out->buffers[out->n_buffers++] = take_buffer(&column->data);
    column->length = column->null_count = column->validity.size = 0;
    out->children = block_take(shared, field->child_count * sizeof(void *));
    for (size_t i = 0; i < field->child_count; i++) {
        out->children[i] = block_take(shared, sizeof(struct ArrowArray));
        fill_array(&column->children[i], shared, out->children[i]);
    }
}

needle_status needle__arrow_export(needle__column *column, struct ArrowArray *out, needle_error *err)
{
    *out = (struct ArrowArray){0};
    NEEDLE__TRY(needle__arrow_check(column, err));
    size_t count = count_fields(column->field);
    block *shared = block_new(count * (sizeof *out + (MOST_BUFFERS + 1) * sizeof(void *)), count);
    if (!shared)
        return needle__no_memory(err);
    fill_array(column, shared, out);
    return NEEDLE_OK;
}

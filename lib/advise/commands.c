#include "advise/commands.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "source/table.h"
#include "store/uri.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:=@%"

static bool is_alphanumeric(char c)
{
    return (uint8_t)c < 0x80 && isalnum((uint8_t)c);
}

static bool is_printable(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool c1 = (uint8_t)text[i] == 0xC2 && i + 1 < size && (uint8_t)text[i + 1] < 0xA0;
        if ((uint8_t)text[i] < ' ' || text[i] == 0x7F || c1)
            return false;
    }
    return needle__utf8_valid(text, size);
}

/* Text that a terminal would not show as it is goes through printf, so that the command can be pasted. */
static void add_quoted(needle__buf *out, const char *text, size_t size)
{
    size_t plain = 0;
    while (plain < size && text[plain] != '\0' && strchr(PLAIN_CHARACTERS, text[plain]))
        plain++;
    if (size > 0 && plain == size) {
        needle__buf_append(out, text, size);
        return;
    }
    bool printable = is_printable(text, size);
    needle__buf_text(out, printable ? "'" : "\"$(printf '");
    for (size_t i = 0; i < size; i++) {
        if (!printable && !is_alphanumeric(text[i]))
            needle__buf_printf(out, "\\%03o", (uint8_t)text[i]);
        else if (text[i] == '\'')
            needle__buf_text(out, "'\\''");
        else
            needle__buf_byte(out, (uint8_t)text[i]);
    }
    needle__buf_text(out, printable ? "'" : "')\"");
}

/* Adds nothing if `value` is NULL. */
static void add_option(needle__buf *out, const char *name, const char *value)
{
    if (!value)
        return;
    needle__buf_printf(out, " --%s%c", name, *value == '-' ? '=' : ' ');
    add_quoted(out, value, strlen(value));
}

static void add_repeated(needle__buf *out, const char *name, const char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_option(out, name, values[i]);
}

static void add_list(needle__buf *out, const char *name, const char *const *values, size_t count)
{
    needle__buf list = {0};
    for (size_t i = 0; i < count; i++) {
        for (const char *next = values[i]; *next; next++) {
            if (*next == ',')
                needle__buf_byte(&list, '\\');
            needle__buf_byte(&list, (uint8_t)*next);
        }
        if (i + 1 < count)
            needle__buf_byte(&list, ',');
    }
    if (count > 0)
        add_option(out, name, needle__buf_string(&list));
    out->failed |= list.failed;
    needle__buf_release(&list);
}

static void add_number(needle__buf *out, const char *name, uint64_t number, bool given)
{
    if (number > 0 || given)
        needle__buf_printf(out, " --%s %" PRIu64, name, number);
}

void needle__command_query(const needle__workload *workload, needle__buf *out)
{
    static const char *const orders[] = {NULL, "asc", "desc"};
    const needle_query_options *o = &workload->options;
    needle__buf_text(out, "needle query");
    add_option(out, "index", workload->snapshot->index_root->root);
    add_list(out, "columns", o->columns, o->column_count);
    add_option(out, "where", o->where);
    add_option(out, "since", o->since);
    add_option(out, "until", o->until);
    add_option(out, "order", orders[o->order]);
    add_number(out, "offset", o->offset, false);
    add_number(out, "limit", o->limit, o->flags & NEEDLE_QUERY_HAS_LIMIT);
    add_number(out, "min-count", o->min_count, false);
    add_option(out, "dimension", o->dimension);
    add_option(out, "range-start", o->range_start);
    add_option(out, "range-end", o->range_end);
    if (o->flags & NEEDLE_QUERY_PREFIX)
        needle__buf_text(out, " --prefix");
    if (o->flags & NEEDLE_QUERY_COVERING_ONLY)
        needle__buf_text(out, " --covering-only");
    if (o->range_start || o->range_end)
        return;
    const needle_text *key = workload->keys;
    needle__buf_text(out, key->size > 0 && *key->data == '-' ? " -- " : " ");
    add_quoted(out, key->data, key->size);
}

/* An index of plain files lists the files that it skipped in its memo. */
static needle_status add_skipping(const needle__snapshot *snapshot, needle__buf *out, needle_error *err)
{
    needle__bytes skipped = {0};
    if (!snapshot->registry.table_id)
        NEEDLE__TRY(
            needle__object_read(&snapshot->state.object, NEEDLE__SECTION_MEMO, 0, &skipped, NULL, err));
    if (skipped.left > 0)
        needle__buf_text(out, " --skip-bad-files");
    return NEEDLE_OK;
}

needle_status needle__command_include(const needle__snapshot *snapshot, const char *const *columns,
                                      size_t count, needle__buf *out, needle_error *err)
{
    needle__buf_text(out, "needle index");
    add_option(out, "index", snapshot->index_root->root);
    add_list(out, "include", columns, count);
    return add_skipping(snapshot, out, err);
}

/* The folders, globs and files that an index was built from. */
typedef struct {
    const char **items;
    size_t count;
} data_list;

static needle_status read_data(const needle__snapshot *snapshot, needle__arena *arena, data_list *out,
                               needle_error *err)
{
    needle__bytes stored;
    NEEDLE__TRY(needle__object_read(&snapshot->state.object, NEEDLE__SECTION_DATA, 0, &stored, NULL, err));
    if (stored.left == 0 || stored.next[stored.left - 1] != '\0')
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the index does not remember where its files came from");
    size_t count = 0;
    for (size_t i = 0; i < stored.left; i++)
        count += stored.next[i] == '\0';
    *out = (data_list){needle__arena_alloc(arena, count, sizeof *out->items), count};
    const char *next = (const char *)stored.next;
    for (size_t i = 0; out->items && i < count; i++, next += strlen(next) + 1) {
        out->items[i] = needle__relocate(snapshot->relocation, next, arena);
        if (!out->items[i])
            return needle__no_memory(err);
    }
    return out->items ? NEEDLE_OK : needle__no_memory(err);
}

/* The size of the folder that an item of the data lies in, above any glob, file name or Hive folder. */
static size_t lake_size(const char *item)
{
    const char *name = strrchr(item, '/'), *suffix = strrchr(item, '.');
    size_t size = strcspn(item, "*?[{=");
    if (item[size] == '\0' && !(suffix > name && strcmp(suffix, ".parquet") == 0))
        return size;
    while (size > 0 && item[size] != '/')
        size--;
    return size;
}

/* Names a folder beside the first `size` bytes of `neighbour`. False if that is no place for an output. */
static bool name_output(const data_list *data, const char *neighbour, size_t size, const char *key,
                        needle__buf *out)
{
    size_t top =
        needle__uri_is_local(neighbour) ? strcspn(neighbour + 1, "/") + 1 : needle__uri_bucket_end(neighbour);
    if (size <= top || strncmp(neighbour, "http", strlen("http")) == 0)
        return false;
    out->size = 0;
    needle__buf_append(out, neighbour, size);
    needle__buf_text(out, "-by-");
    for (size_t i = 0; key[i] && i < 32; i++)
        needle__buf_byte(out, is_alphanumeric(key[i]) ? (uint8_t)key[i] : '_');
    for (size_t i = 0; i < data->count; i++) {
        const char *item = data->items[i];
        bool one_file = strcspn(item, "*?[{") == strlen(item) && !strchr(item, '=');
        if (needle__uri_is_within(needle__buf_string(out), item, one_file ? strlen(item) : lake_size(item)))
            return false;
    }
    return true;
}

/* The output lies beside the lake, or else beside the index, or else in the current folder. */
static void add_output(const needle__snapshot *snapshot, const data_list *data, const char *key,
                       needle__buf *out)
{
    const char *root = snapshot->index_root->root, *first = data->items[0];
    needle__buf uri = {0};
    if (!name_output(data, first, lake_size(first), key, &uri) &&
        !name_output(data, root, strlen(root), key, &uri)) {
        uri.size = 0;
        needle__buf_text(&uri, "prepared");
    }
    add_option(out, "out", needle__buf_string(&uri));
    needle__buf_text(&uri, "-index");
    add_option(out, "index", needle__buf_string(&uri));
    out->failed |= uri.failed;
    needle__buf_release(&uri);
}

needle_status needle__command_prepare(const needle__snapshot *snapshot, const needle_index_spec *spec,
                                      needle__buf *out, needle_error *err)
{
    const needle_index_spec *stored = &snapshot->registry.settings.spec;
    needle__arena arena = {0};
    data_list data;
    needle_status st = read_data(snapshot, &arena, &data, err);
    if (st == NEEDLE_OK) {
        needle__buf_text(out, "needle prepare");
        add_repeated(out, "data", data.items, data.count);
        add_output(snapshot, &data, spec->key_columns[0], out);
        add_list(out, "key-column", spec->key_columns, spec->key_column_count);
        add_option(out, "time-column", spec->time_column);
        add_option(out, "epoch-unit", spec->epoch_unit);
        add_repeated(out, "column-type", stored->column_types, stored->column_type_count);
        add_repeated(out, "dimension", stored->dimensions, stored->dimension_count);
        if (stored->covering && *stored->covering == '\0')
            needle__buf_text(out, " --covering");
        else
            add_option(out, "covering", stored->covering);
        st = add_skipping(snapshot, out, err);
        needle__buf_text(out, " --mode row-groups --update");
    }
    needle__arena_release(&arena);
    return st;
}

static void add_table(const needle_iceberg_table *table, needle__buf *out)
{
    add_option(out, "catalog", table->catalog);
    add_option(out, "table", table->location);
    add_option(out, "warehouse", table->warehouse);
    add_option(out, "namespace", table->table_namespace);
    add_option(out, "table-name", table->table_name);
    add_option(out, "rest-uri", table->rest_uri);
    add_option(out, "oauth-uri", table->oauth_uri);
    add_option(out, "oauth-scope", table->oauth_scope);
    add_option(out, "oauth-audience", table->oauth_audience);
    add_option(out, "oauth-resource", table->oauth_resource);
    add_option(out, "sigv4-service", table->sigv4_service);
    add_option(out, "sigv4-region", table->sigv4_region);
}

needle_status needle__command_optimize(const needle__snapshot *snapshot, const needle_index_spec *spec,
                                       needle__buf *out, needle_error *err)
{
    needle__bytes stored;
    needle__table_address address;
    NEEDLE__TRY(needle__object_read(&snapshot->state.object, NEEDLE__SECTION_DATA, 0, &stored, NULL, err));
    NEEDLE__TRY(needle__table_address_decode(stored, &address, err));
    if (address.format != NEEDLE__ICEBERG)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "Needle does not rewrite Delta tables");
    const char *location = address.place.location;
    if (!needle__table_address_is_whole(&address) || (location && strstr(location, ".metadata.json")))
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "the index does not remember the table's catalog");
    needle__buf_text(out, "needle iceberg-optimize");
    add_table(&address.place, out);
    add_list(out, "key-column", spec->key_columns, spec->key_column_count);
    add_option(out, "time-column", spec->time_column);
    add_option(out, "index", snapshot->index_root->root);
    return NEEDLE_OK;
}

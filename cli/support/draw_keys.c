/* An index gives a sample of its keys. The values of a dimension are read from the rows of such a sample, and
 * the keys of a managed table from its first rows. */
#include "support/draw_keys.h"

#include <errno.h>
#include <stdlib.h>

#include <needle/table.h>

#include "base/buf.h"

enum { SCANNED_ROWS = 250000 };

void cli_drawn_keys_release(cli_drawn_keys *keys)
{
    free(keys->items);
    cJSON_Delete(keys->report);
    *keys = (cli_drawn_keys){0};
}

/* Replaces `keys` by a report's list of values, or of rows that have one column. Nulls are left out. */
static int take_list(const char *report, const char *name, cli_drawn_keys *keys)
{
    cli_drawn_keys_release(keys);
    keys->report = cli_json_parse(report);
    const cJSON *list = cli_json_member(keys->report, name);
    keys->items = calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof *keys->items);
    if (!list || !keys->items)
        return cli_out_of_memory();
    for (const cJSON *item = list->child; item; item = item->next) {
        const cJSON *value = cJSON_IsObject(item) ? item->child : item;
        if (!cJSON_IsNull(value))
            keys->items[keys->count++] = cli_json_text(value);
    }
    return CLI_DONE;
}

static int compare_texts(const void *left, const void *right)
{
    const needle_text *a = left, *b = right;
    return needle__bytes_compare((needle__bytes){(const uint8_t *)a->data, a->size},
                                 (needle__bytes){(const uint8_t *)b->data, b->size});
}

static void shuffle_distinct(cli_drawn_keys *keys, uint64_t seed)
{
    unsigned short state[3] = {(unsigned short)seed, (unsigned short)(seed >> 16),
                               (unsigned short)(seed >> 32)};
    size_t distinct = 0;
    qsort(keys->items, keys->count, sizeof *keys->items, compare_texts);
    for (size_t i = 0; i < keys->count; i++) {
        if (distinct == 0 || compare_texts(&keys->items[distinct - 1], &keys->items[i]) != 0)
            keys->items[distinct++] = keys->items[i];
    }
    keys->count = distinct;
    for (size_t left = distinct; left > 1; left--) {
        needle_text *chosen = &keys->items[(size_t)nrand48(state) % left], last = keys->items[left - 1];
        keys->items[left - 1] = *chosen;
        *chosen = last;
    }
}

static int append_output(void *context, const void *data, size_t size)
{
    return needle__buf_append(context, data, size) ? 0 : ENOMEM;
}

/* Replaces `keys` by the values in a query's only column. Takes the query. */
static int take_column(const cli_args *args, needle_query *query, cli_drawn_keys *keys)
{
    needle__buf json = {0};
    needle_output output = {sizeof output, append_output, &json, NEEDLE_FORMAT_JSON, 0};
    struct ArrowArrayStream rows;
    needle_error err;
    int status = cli_check(needle_query_stream(query, &rows, &err), &err);
    if (status == CLI_DONE)
        status = cli_check(needle_stream_write(&rows, &output, &err), &err);
    if (status == CLI_DONE)
        status = take_list(needle__buf_string(&json), "rows", keys);
    if (status == CLI_DONE)
        shuffle_distinct(keys, cli_number(args, "seed", 1));
    needle__buf_release(&json);
    return status;
}

static int draw_from_index(const cli_args *args, needle_index *index, size_t most, cli_drawn_keys *keys)
{
    const char *dimension = cli_text(args, "dimension");
    needle_error err;
    char *report;
    if (needle_index_sample(index, most, cli_number(args, "seed", 1), &report, &err) != NEEDLE_OK)
        return cli_fail(&err);
    int status = take_list(report, "keys", keys);
    needle_free(report);
    if (status != CLI_DONE || !dimension)
        return status;

    needle_query_options options = {.struct_size = sizeof options,
                                    .columns = &dimension,
                                    .column_count = 1,
                                    .limit = 1,
                                    .hooks = cli_hooks()};
    needle_query *query;
    if (needle_index_lookup(index, keys->items, keys->count, &options, &query, &err) != NEEDLE_OK)
        return cli_failf(err.status,
                         "cannot draw values of the dimension, so give some as KEY or with --keys-file: %s",
                         err.message);
    return take_column(args, query, keys);
}

static int draw_from_lake(const cli_args *args, needle_lake *lake, cli_drawn_keys *keys)
{
    needle_error err;
    char *report;
    if (needle_table_describe(lake, cli_text(args, "table"), &report, &err) != NEEDLE_OK)
        return cli_fail(&err);
    cJSON *table = cli_json_parse(report);
    needle_free(report);
    if (!table)
        return cli_out_of_memory();
    const char *column = cli_json_text(cli_json_member(table, "lookup_key")).data;
    needle_query_options options = {.struct_size = sizeof options,
                                    .columns = &column,
                                    .column_count = 1,
                                    .max_rows = SCANNED_ROWS,
                                    .hooks = cli_hooks(),
                                    .table = cli_text(args, "table"),
                                    .namespace_id = cli_namespace(args)};
    needle_query *query;
    int status = cli_check(needle_lake_scan(lake, &options, &query, &err), &err);
    cJSON_Delete(table);
    return status == CLI_DONE ? take_column(args, query, keys) : status;
}

int cli_draw_keys(const cli_args *args, const cli_source *source, size_t most, cli_drawn_keys *keys)
{
    int status = source->lake ? draw_from_lake(args, source->lake, keys)
                              : draw_from_index(args, source->index, most, keys);
    if (keys->count > most)
        keys->count = most;
    if (status != CLI_DONE || keys->count > 0)
        return status;
    const char *kind = source->lake ? "table" : "index";
    return cli_failf(NEEDLE_ENOTFOUND, "the %s %s holds no keys to look up", kind, cli_text(args, kind));
}

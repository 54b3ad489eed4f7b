#include "source/delta/checkpoint.h"

#include "base/memory.h"
#include "parquet/scan.h"
#include "source/delta/actions.h"

static const char *const wanted_actions[] = {"add", "metaData", "protocol", "sidecar"};
static const char *const unwanted_members[] = {"stats", "stats_parsed", "partitionValues_parsed", "tags"};

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

/* Each of these gives NULL when out of memory. */
static json_t *to_json(const needle__column *column, size_t row);

static bool put_members(const needle__column *column, size_t row, json_t *object)
{
    for (size_t i = 0; i < column->field->child_count; i++) {
        const needle__column *child = &column->children[i];
        if (needle__column_is_null(child, row) ||
            is_among(child->field->name, unwanted_members, NEEDLE__COUNT(unwanted_members)))
            continue;
        if (json_object_set_new_nocheck(object, child->field->name, to_json(child, row)) != 0)
            return false;
    }
    return true;
}

static bool put_entries(const needle__column *map, size_t row, json_t *object)
{
    const needle__column *keys = &map->children->children[0], *values = &map->children->children[1];
    const int32_t *offsets = needle__column_offsets(map);
    for (size_t at = (size_t)offsets[row];
         needle__field_is_bytes(keys->field) && at < (size_t)offsets[row + 1]; at++) {
        needle__bytes key = needle__column_value(keys, at);
        if (json_object_setn_new_nocheck(object, (const char *)key.next, key.left, to_json(values, at)) != 0)
            return false;
    }
    return true;
}

static bool put_items(const needle__column *list, size_t row, json_t *array)
{
    const int32_t *offsets = needle__column_offsets(list);
    for (size_t at = (size_t)offsets[row]; at < (size_t)offsets[row + 1]; at++) {
        if (json_array_append_new(array, to_json(list->children, at)) != 0)
            return false;
    }
    return true;
}

static json_t *fill(json_t *json, bool (*put)(const needle__column *, size_t, json_t *),
                    const needle__column *column, size_t row)
{
    if (json && put(column, row, json))
        return json;
    json_decref(json);
    return NULL;
}

static json_t *to_json(const needle__column *column, size_t row)
{
    if (needle__column_is_null(column, row))
        return json_null();
    if (needle__field_is_bytes(column->field)) {
        needle__bytes text = needle__column_value(column, row);
        return json_stringn_nocheck((const char *)text.next, text.left);
    }
    switch (column->field->type) {
    case NEEDLE__INT:
    case NEEDLE__UINT:
        return json_integer(needle__column_int(column, row));
    case NEEDLE__STRUCT:
        return fill(json_object(), put_members, column, row);
    case NEEDLE__MAP:
        return fill(json_object(), put_entries, column, row);
    case NEEDLE__LIST:
        return fill(json_array(), put_items, column, row);
    default: /* no member that is read has another type */
        return json_false();
    }
}

static needle_status select_actions(needle__scan *scan, const char *uri, needle_error *err)
{
    const needle__field *root = &needle__scan_schema(scan)->root;
    size_t columns[NEEDLE__COUNT(wanted_actions)], count = 0;
    for (size_t i = 0; i < root->child_count && count < NEEDLE__COUNT(columns); i++) {
        if (is_among(root->children[i].name, wanted_actions, NEEDLE__COUNT(wanted_actions)))
            columns[count++] = i;
    }
    if (count == 0 && needle__field_find(root, "remove") < 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s: it has no column of actions", uri);
    return needle__scan_select(scan, columns, count, false, err);
}

static needle_status apply_rows(const needle__delta_target *t, needle__scan *scan, const char *uri,
                                needle_error *err)
{
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__scan_next(scan, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        for (size_t row = 0; row < batch->length; row++) {
            json_t *action = to_json(batch, row);
            needle_status st = action ? needle__delta_apply(t, action, err) : needle__no_memory(err);
            json_decref(action);
            if (st != NEEDLE_OK)
                return needle__error_prefix(err, st, "%s", uri);
        }
    }
}

static needle_status load_parquet(const needle__delta_target *t, const char *uri,
                                  const needle__identity *identity, needle_error *err)
{
    needle__scan *scan;
    NEEDLE__TRY(needle__scan_open(t->table->store, uri, identity, t->table->control, &scan, err));
    needle_status st = select_actions(scan, uri, err);
    if (st == NEEDLE_OK)
        st = apply_rows(t, scan, uri, err);
    needle__scan_close(scan);
    return st;
}

static needle_status load_json(const needle__delta_target *t, const char *uri, needle_error *err)
{
    needle__buf text = {0};
    needle_status st = needle__store_get(t->table->store, uri, NEEDLE__DELTA_FILE_LIMIT, &text, NULL,
                                         t->table->control, err);
    if (st == NEEDLE_OK) {
        st = needle__delta_apply_lines(t, needle__buf_bytes(&text), err);
        if (st != NEEDLE_OK)
            needle__error_add_prefix(err, st, "%s", uri);
    }
    needle__buf_release(&text);
    return st;
}

/* A sidecar file always lies in the table's own log, so its name finds it also after the table has moved. */
static needle_status load_sidecar(const needle__delta_target *t, const json_t *sidecar,
                                  const char *checkpoint, needle_error *err)
{
    const char *path = needle__doc_text(sidecar, "path"), *uri;
    if (!path)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s: a sidecar file has no path", checkpoint);
    const char *slash = strrchr(path, '/');
    char *relative = needle__format(NEEDLE__DELTA_LOG "/_sidecars/%s", slash ? slash + 1 : path);
    if (!relative)
        return needle__no_memory(err);
    needle_status st = needle__delta_resolve(&t->snapshot->arena, t->table->folder, relative, &uri, err);
    free(relative);
    return st == NEEDLE_OK ? load_parquet(t, uri, NULL, err)
                           : needle__error_prefix(err, st, "%s", checkpoint);
}

static needle_status load(const needle__delta_target *t, const needle__delta_log_file *parts,
                          size_t part_count, needle_error *err)
{
    for (const needle__delta_log_file *part = parts; part < parts + part_count; part++)
        NEEDLE__TRY(part->is_json ? load_json(t, part->uri, err)
                                  : load_parquet(t, part->uri, &part->identity, err));
    if (!t->snapshot->protocol || !t->snapshot->metadata)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s: it lacks the table's protocol or metadata",
                            parts->uri);
    size_t count = json_array_size(t->sidecars); /* a sidecar file can name no others */
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(load_sidecar(t, json_array_get(t->sidecars, i), parts->uri, err));
    return NEEDLE_OK;
}

needle_status needle__delta_checkpoint_load(const needle__delta_table *table,
                                            const needle__delta_log_file *parts, size_t part_count,
                                            needle__delta_snapshot *snapshot, needle_error *err)
{
    needle__delta_target target = {table, snapshot, json_array()};
    if (!target.sidecars)
        return needle__no_memory(err);
    needle_status st = load(&target, parts, part_count, err);
    json_decref(target.sidecars);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "Delta checkpoint");
}

#include "source/delta/actions.h"

#include "base/memory.h"

static needle_status malformed(const char *action, const char *member, needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "the \"%s\" of the action \"%s\" is missing or malformed",
                        member, action);
}

static bool take_count(const json_t *object, const char *name, uint64_t *out)
{
    int64_t value;
    if (!needle__doc_int64(object, name, &value) || value < 0)
        return false;
    *out = (uint64_t)value;
    return true;
}

/* `out->text` borrows from `json`. */
static bool take_vector(const json_t *json, needle__delta_vector *out)
{
    const char *storage = needle__doc_text(json, "storageType");
    out->text = needle__doc_text(json, "pathOrInlineDv");
    if (!storage || strlen(storage) != 1 || !out->text)
        return false;
    out->storage = storage[0];
    if (needle__doc_member(json, "offset") && !take_count(json, "offset", &out->offset))
        return false;
    return take_count(json, "sizeInBytes", &out->size) && take_count(json, "cardinality", &out->rows);
}

/* Reads what identifies a file. One that lies out of reach does no harm if a later action removes it. */
static needle_status identify(const needle__delta_target *t, const char *action, const json_t *json,
                              needle__delta_file *out, needle_error *err)
{
    const char *path = needle__doc_text(json, "path");
    const json_t *vector = needle__doc_member(json, "deletionVector");
    *out = (needle__delta_file){0};
    if (!path)
        return malformed(action, "path", err);
    if (vector && !take_vector(vector, &out->vector))
        return malformed(action, "deletionVector", err);
    needle_status st = needle__delta_resolve(&t->snapshot->arena, t->table->folder, path, &out->uri, err);
    if (st != NEEDLE_EUNSUPPORTED)
        return st;
    out->foreign = true;
    out->uri = needle__arena_text(&t->snapshot->arena, path);
    return out->uri ? NEEDLE_OK : needle__no_memory(err);
}

/* An empty text is a null too ("Partition Value Serialization"). */
static bool encode_values(json_t *values, needle__buf *out)
{
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *value = json_object_iter_value(at);
        if (!json_is_string(value) && !json_is_null(value))
            return false;
        if (json_string_length(value) == 0)
            continue;
        needle__buf_sized(out, name, strlen(name));
        needle__buf_sized(out, json_string_value(value), json_string_length(value));
    }
    return !values || json_is_null(values) || json_is_object(values);
}

static needle_status take_values(needle__arena *arena, const json_t *add, needle__bytes *out,
                                 needle_error *err)
{
    needle__buf values = {0};
    bool valid = encode_values(json_object_get(add, "partitionValues"), &values);
    *out = (needle__bytes){values.failed ? NULL : needle__arena_copy(arena, values.data, values.size),
                           values.size};
    needle__buf_release(&values);
    if (!valid)
        return malformed("add", "partitionValues", err);
    return out->next ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status add_file(const needle__delta_target *t, const json_t *json, needle_error *err)
{
    needle__arena *arena = &t->snapshot->arena;
    needle__delta_file file;
    NEEDLE__TRY(identify(t, "add", json, &file, err));
    if (!take_count(json, "size", &file.size))
        return malformed("add", "size", err);
    NEEDLE__TRY(take_values(arena, json, &file.values, err));
    if (file.vector.storage) {
        file.vector.text = needle__arena_text(arena, file.vector.text);
        if (!file.vector.text)
            return needle__no_memory(err);
    }
    return needle__delta_snapshot_add(t->snapshot, &file, err);
}

static needle_status remove_file(const needle__delta_target *t, const json_t *json, needle_error *err)
{
    needle__delta_file file;
    NEEDLE__TRY(identify(t, "remove", json, &file, err));
    needle__delta_snapshot_remove(t->snapshot, &file);
    return NEEDLE_OK;
}

static void keep_newest(const json_t *action, const char *name, json_t **kept)
{
    if (!needle__doc_member(action, name))
        return;
    json_decref(*kept);
    *kept = json_incref(json_object_get(action, name));
}

needle_status needle__delta_apply(const needle__delta_target *t, const json_t *action, needle_error *err)
{
    needle__delta_snapshot *s = t->snapshot;
    const json_t *add = needle__doc_member(action, "add");
    const json_t *remove = needle__doc_member(action, "remove");
    const json_t *info = needle__doc_member(action, "commitInfo");
    const char *id = needle__doc_text(json_object_get(action, "metaData"), "id");
    if (!json_is_object(action))
        return needle__fail(err, NEEDLE_ECORRUPT, "it is not an action");
    if (add)
        NEEDLE__TRY(add_file(t, add, err));
    if (remove && !t->sidecars) /* a checkpoint keeps its tombstones only for VACUUM */
        NEEDLE__TRY(remove_file(t, remove, err));
    keep_newest(action, "protocol", &s->protocol);
    keep_newest(action, "metaData", &s->metadata);
    s->had_indexed_id |= id && t->table->indexed_id && strcmp(id, t->table->indexed_id) == 0;
    if (info && !needle__doc_int64(info, "inCommitTimestamp", &s->timestamp_ms))
        needle__doc_int64(info, "timestamp", &s->timestamp_ms);
    if (t->sidecars && needle__doc_member(action, "sidecar") &&
        json_array_append(t->sidecars, json_object_get(action, "sidecar")) != 0)
        return needle__no_memory(err);
    return NEEDLE_OK;
}

static bool is_blank(needle__bytes line)
{
    for (size_t i = 0; i < line.left; i++) {
        if (line.next[i] != ' ' && line.next[i] != '\t' && line.next[i] != '\r' && line.next[i] != '\n')
            return false;
    }
    return true;
}

static needle_status apply_line(const needle__delta_target *t, needle__bytes line, needle_error *err)
{
    json_t *action;
    NEEDLE__TRY(needle__doc_parse(line, &action, err));
    needle_status st = needle__delta_apply(t, action, err);
    json_decref(action);
    return st;
}

needle_status needle__delta_apply_lines(const needle__delta_target *t, needle__bytes text, needle_error *err)
{
    if (is_blank(text))
        return needle__fail(err, NEEDLE_ECORRUPT, "it is empty");
    for (size_t number = 1; text.left > 0; number++) {
        const uint8_t *end = memchr(text.next, '\n', text.left);
        needle__bytes line = {text.next, end ? (size_t)(end - text.next) : text.left};
        needle__bytes_take(&text, line.left + (end != NULL), &line.next);
        needle_status st = is_blank(line) ? NEEDLE_OK : apply_line(t, line, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "line %zu", number);
    }
    return NEEDLE_OK;
}

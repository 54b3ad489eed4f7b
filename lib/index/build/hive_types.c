#include "index/build/hive_types.h"

#include "base/memory.h"
#include "catalog/type_name.h"
#include "column/names.h"
#include "column/scalar.h"
#include "index/build/skipped_files.h"
#include "parquet/scan.h"
#include "source/directory/hive.h"
#include "store/uri.h"

static const needle__field text_type = {.type = NEEDLE__UTF8};
static const needle__field integer_type = {.type = NEEDLE__INT, .width = 8};
static const needle__field date_type = {.type = NEEDLE__DATE, .width = 4};
static const needle__field timestamp_type = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6, .utc = true};

/* The choice of one column's type. */
typedef struct {
    const needle__folder_rules *rules;
    const needle__source *source;
    const needle__field *folders;
    size_t column;
    /* The last file whose footer was read. */
    const needle__source_file *seen;
    bool seen_rows;
    needle__field seen_type; /* of its own column of this name; null if it has no scalar one */
} choice;

static const char *name_of(const choice *c)
{
    return c->folders->children[c->column].name;
}

static const needle__partition_value *value_in(const choice *c, const needle__source_file *file)
{
    for (size_t i = 0; i < file->value_count; i++) {
        if (needle__name_find(c->folders, file->values[i].name) == (ptrdiff_t)c->column)
            return &file->values[i];
    }
    return NULL;
}

/* A damaged file counts as one without rows; scanning reports it. */
static needle_status look_at(choice *c, const needle__source_file *file, needle_error *err)
{
    if (c->seen == file)
        return NEEDLE_OK;
    c->seen = file;
    c->seen_rows = false;
    c->seen_type = (needle__field){.type = NEEDLE__NULL};
    needle__scan *scan;
    needle_status st =
        needle__scan_open(c->rules->store, file->uri, &file->identity, c->rules->control, &scan, err);
    if (st != NEEDLE_OK)
        return needle__is_damage(st) ? NEEDLE_OK : st;
    const needle__field *root = &needle__scan_schema(scan)->root;
    ptrdiff_t own = needle__name_find(root, name_of(c));
    c->seen_rows = needle__scan_rows(scan) > 0;
    if (own >= 0 && !needle__field_is_nested(&root->children[own]))
        needle__field_retype(&c->seen_type, &root->children[own]);
    needle__scan_close(scan);
    return NEEDLE_OK;
}

static bool is_integer(const needle__field *field)
{
    return field->type == NEEDLE__INT || field->type == NEEDLE__UINT;
}

/* Unless `padded`, 007 is no integer, because it would become one with 7. */
static needle_status holds(const needle__field *type, bool padded, needle_text text, bool *out,
                           needle_error *err)
{
    *out = needle__field_is_text(type);
    if (*out || (is_integer(type) && !padded && !needle__hive_is_integer(text)))
        return NEEDLE_OK;
    needle_status st = needle__hive_check(type, text, NULL);
    *out = st == NEEDLE_OK;
    return st == NEEDLE_ENOMEM ? needle__no_memory(err) : NEEDLE_OK;
}

/* Finds the first file with rows whose folder the type cannot hold, or gives NULL. */
static needle_status find_misfit(choice *c, const needle__field *type, bool padded,
                                 const needle__source_file **out, needle_error *err)
{
    for (*out = c->source->files; *out < c->source->files + c->source->file_count; ++*out) {
        const needle__partition_value *value = value_in(c, *out);
        bool fits = true;
        if (value && value->text.data)
            NEEDLE__TRY(holds(type, padded, value->text, &fits, err));
        if (fits)
            continue;
        NEEDLE__TRY(look_at(c, *out, err));
        if (c->seen_rows)
            return NEEDLE_OK;
    }
    *out = NULL;
    return NEEDLE_OK;
}

static needle_status refuse(const choice *c, const needle__field *type, const needle__source_file *file,
                            needle_error *err)
{
    needle__buf name = {0};
    needle__field_describe(type, &name);
    needle__error_set(
        err, NEEDLE_EINVAL,
        "%s: the column \"%s\" is %s, which cannot hold the folder's \"%.100s\"; rename the folder, "
        "or declare another type, as with --column-type %s:utf8",
        needle__uri_show(file->uri).text, name_of(c), needle__buf_string(&name), value_in(c, file)->text.data,
        name_of(c));
    needle__buf_release(&name);
    return NEEDLE_EINVAL;
}

static needle_status impose(choice *c, const needle__field *type, bool declared, needle__field *out,
                            needle_error *err)
{
    const needle__source_file *misfit;
    NEEDLE__TRY(find_misfit(c, type, declared, &misfit, err));
    if (misfit && !declared && is_integer(&c->seen_type)) /* the file itself says that month=01 is a number */
        NEEDLE__TRY(find_misfit(c, type, true, &misfit, err));
    if (misfit)
        return refuse(c, type, misfit, err);
    needle__field_retype(out, type);
    return NEEDLE_OK;
}

/* Gives `out` the type, unless it has one already or a folder does not fit. */
static needle_status offer(choice *c, needle__field type, bool padded, needle__field *out, needle_error *err)
{
    bool spelled_as_base64 = type.type == NEEDLE__BINARY || type.type == NEEDLE__FIXED;
    if (out->type != NEEDLE__NULL || type.type == NEEDLE__NULL || spelled_as_base64)
        return NEEDLE_OK;
    const needle__source_file *misfit;
    NEEDLE__TRY(find_misfit(c, &type, padded, &misfit, err));
    if (!misfit)
        needle__field_retype(out, &type);
    return NEEDLE_OK;
}

/* A float is not taken, since pandas writes a column of nothing but nulls as one. */
static needle_status offer_outside_type(choice *c, needle__field *out, needle_error *err)
{
    for (size_t i = 0; i < c->source->file_count; i++) {
        if (value_in(c, &c->source->files[i]))
            continue;
        NEEDLE__TRY(look_at(c, &c->source->files[i], err));
        if (c->seen_rows)
            return c->seen_type.type == NEEDLE__FLOAT ? NEEDLE_OK : offer(c, c->seen_type, true, out, err);
    }
    return NEEDLE_OK;
}

static bool has_values(const choice *c)
{
    for (size_t i = 0; i < c->source->file_count; i++) {
        const needle__partition_value *value = value_in(c, &c->source->files[i]);
        if (value && value->text.data)
            return true;
    }
    return false;
}

static needle_status infer(choice *c, needle__field *out, needle_error *err)
{
    if (!has_values(c))
        return NEEDLE_OK;
    bool is_time = c->rules->time_column && needle__name_alike(c->rules->time_column, name_of(c));
    NEEDLE__TRY(offer_outside_type(c, out, err));
    if (is_time)
        NEEDLE__TRY(offer(c, date_type, false, out, err));
    NEEDLE__TRY(offer(c, integer_type, false, out, err));
    NEEDLE__TRY(offer(c, c->seen_type, false, out, err));
    if (is_time)
        NEEDLE__TRY(offer(c, timestamp_type, false, out, err));
    return offer(c, text_type, false, out, err);
}

static const needle__field *scalar_in(const needle__field *root, const char *name)
{
    ptrdiff_t at = root ? needle__name_find(root, name) : -1;
    if (at < 0 || root->children[at].type == NEEDLE__NULL || needle__field_is_nested(&root->children[at]))
        return NULL;
    return &root->children[at];
}

static needle_status choose(choice *c, needle__field *out, needle_error *err)
{
    const needle__field *declared = scalar_in(c->rules->declared, name_of(c));
    const needle__field *kept = scalar_in(c->rules->kept, name_of(c));
    if (declared)
        return impose(c, declared, true, out, err);
    return kept ? impose(c, kept, false, out, err) : infer(c, out, err);
}

static bool has_folder_named(const needle__source_file *file, const char *name)
{
    for (size_t i = 0; i < file->value_count; i++) {
        if (strcmp(file->values[i].name, name) == 0)
            return true;
    }
    return false;
}

/* Names that differ only in case are one column, unless one path has both. */
static bool is_listed(const needle__field *folders, const needle__source_file *file, const char *name)
{
    ptrdiff_t at = folders->child_count > 0 ? needle__name_find(folders, name) : -1;
    if (at < 0)
        return false;
    const char *listed = folders->children[at].name;
    return strcmp(listed, name) == 0 || !has_folder_named(file, listed);
}

static needle_status list_names(needle__arena *arena, const needle__source *source, needle__field *out,
                                needle_error *err)
{
    size_t capacity = 0;
    needle__field found = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < source->file_count; i++) {
        const needle__source_file *file = &source->files[i];
        for (size_t k = 0; ok && k < file->value_count; k++) {
            if (is_listed(&found, file, file->values[k].name))
                continue;
            ok = NEEDLE__GROW(found.children, capacity, found.child_count + 1);
            if (ok)
                found.children[found.child_count++] =
                    (needle__field){.name = file->values[k].name, .nullable = true};
        }
    }
    found.type = NEEDLE__STRUCT;
    ok = ok && needle__field_copy(arena, &found, out);
    free(found.children);
    return ok ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__folders_type(const needle__folder_rules *rules, const needle__source *source,
                                   needle__field *out, needle_error *err)
{
    NEEDLE__TRY(list_names(rules->arena, source, out, err));
    for (size_t i = 0; i < out->child_count; i++) {
        choice c = {.rules = rules, .source = source, .folders = out, .column = i};
        NEEDLE__TRY(choose(&c, &out->children[i], err));
    }
    return NEEDLE_OK;
}

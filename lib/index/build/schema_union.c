#include "index/build/schema_union.h"

#include "base/memory.h"
#include "column/cast.h"
#include "column/field.h"
#include "column/names.h"
#include "store/uri.h"

static needle_status in_file(needle_status st, const needle__union_file *file, needle_error *err)
{
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", needle__uri_show(file->uri).text);
}

/* Whether a file has a schema that counts, and that is not the one of the file before. */
static bool is_news(const needle__union *u, size_t i)
{
    return u->files[i].schema && (i == 0 || u->files[i].schema != u->files[i - 1].schema);
}

static void leave_out_rowless(const needle__union *u)
{
    bool any_rows = false;
    for (size_t i = 0; i < u->file_count; i++)
        any_rows |= u->files[i].rows > 0;
    for (size_t i = 0; any_rows && i < u->file_count; i++) {
        if (u->files[i].rows == 0)
            u->files[i].schema = NULL;
    }
}

static bool same_folders(const needle__union_file *a, const needle__union_file *b)
{
    bool same = a->value_count == b->value_count;
    for (size_t i = 0; same && i < a->value_count; i++)
        same = strcmp(a->values[i].name, b->values[i].name) == 0;
    return same;
}

static needle_status blank_outranked_in(needle__arena *arena, needle__union_file *file, needle_error *err)
{
    needle__field *copy = NULL;
    for (size_t i = 0; i < file->value_count; i++) {
        ptrdiff_t column = needle__name_find(file->schema, file->values[i].name);
        if (column < 0)
            continue;
        if (!copy) {
            copy = needle__arena_alloc(arena, 1, sizeof *copy);
            if (!copy || !needle__field_copy(arena, file->schema, copy))
                return needle__no_memory(err);
            file->schema = copy;
        }
        needle__union_blank(&copy->children[column]);
    }
    return NEEDLE_OK;
}

static needle_status blank_outranked(const needle__union *u, needle_error *err)
{
    const needle__field *previous = NULL;
    for (needle__union_file *file = u->files; file < u->files + u->file_count; file++) {
        const needle__field *stored = file->schema;
        if (stored && stored == previous && same_folders(file - 1, file))
            file->schema = file[-1].schema;
        else if (stored)
            NEEDLE__TRY(blank_outranked_in(u->arena, file, err));
        previous = stored;
    }
    return NEEDLE_OK;
}

/* The field that "a" or "a.b" names, or NULL. */
static needle__field *find_field(const needle__field *root, const char *name)
{
    needle__path path;
    return needle__field_resolve(root, name, &path, NULL) == NEEDLE_OK ? (needle__field *)path.field : NULL;
}

/* A declared type says what bare integers count, so they may then meet durations of any units. */
static void settle_units(const needle__union *u, needle__field *root)
{
    for (size_t i = 0; i < u->declared->child_count; i++) {
        const needle__field *declared = &u->declared->children[i];
        bool is_count = declared->type == NEEDLE__INT || declared->type == NEEDLE__DURATION;
        needle__field *field = is_count ? find_field(root, declared->name) : NULL;
        if (field && (field->type == NEEDLE__DURATION || field->units != 0)) {
            field->type = NEEDLE__INT;
            field->scale = field->units = 0;
        }
    }
}

typedef needle_status (*merge_fn)(needle__arena *arena, needle__field *into, const needle__field *other,
                                  needle_error *err);

static needle_status merge_file(const needle__union *u, merge_fn merge, const needle__union_file *file,
                                needle__field *out, needle_error *err)
{
    if (merge == needle__field_unify)
        settle_units(u, out);
    return in_file(merge(u->arena, out, file->schema, err), file, err);
}

/* Files with twins go first, so that every other file's column finds its own twin. */
static needle_status merge_files(const needle__union *u, merge_fn merge, needle__field *out,
                                 needle_error *err)
{
    *out = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    for (size_t i = 0; i < u->file_count; i++) {
        bool twins = false;
        if (is_news(u, i))
            NEEDLE__TRY(needle__name_has_twins(u->files[i].schema, &twins, err));
        if (twins)
            NEEDLE__TRY(merge_file(u, merge, &u->files[i], out, err));
    }
    for (size_t i = 0; i < u->file_count; i++) {
        if (is_news(u, i))
            NEEDLE__TRY(merge_file(u, merge, &u->files[i], out, err));
    }
    return NEEDLE_OK;
}

typedef enum { ANY_TYPES, NESTED_TYPES } dispute_kind;

/* Whether `own` has the types of `first` wherever it has any. `first` has all its fields. */
static bool agrees(const needle__field *first, const needle__field *own, dispute_kind kind, bool entries)
{
    if (own->type == NEEDLE__NULL)
        return true;
    if (!needle__field_is_nested(own) && !needle__field_is_nested(first))
        return kind == NESTED_TYPES || needle__field_same(own, first, NEEDLE__BY_NAME);
    if (own->type != first->type)
        return false;
    for (size_t i = 0; i < own->child_count; i++) {
        bool by_name = own->type == NEEDLE__STRUCT && !entries;
        ptrdiff_t at = by_name ? needle__name_counterpart(first, own, i) : (ptrdiff_t)i;
        if (at >= 0 && !agrees(&first->children[at], &own->children[i], kind, own->type == NEEDLE__MAP))
            return false;
    }
    return true;
}

/* Fills a flag for each column of `first`. Returns whether any is set. */
static bool find_disputes(const needle__union *u, const needle__field *first, dispute_kind kind,
                          bool *disputed)
{
    bool any = false;
    for (size_t i = 0; i < u->file_count; i++) {
        const needle__field *own = u->files[i].schema;
        for (size_t column = 0; is_news(u, i) && column < own->child_count; column++) {
            ptrdiff_t at = needle__name_counterpart(first, own, column);
            if (at >= 0 && !agrees(&first->children[at], &own->children[column], kind, false))
                any = disputed[at] = true;
        }
    }
    return any;
}

static needle_status blank_nulls_in(const needle__union *u, needle__blank_fn blank, size_t number,
                                    const needle__field *first, const bool *disputed, needle__arena *scratch,
                                    needle_error *err)
{
    needle__union_file *file = &u->files[number];
    needle__field copy;
    bool *own_disputed = needle__arena_alloc(scratch, file->schema->child_count, sizeof *own_disputed);
    if (!own_disputed || !needle__field_copy(scratch, file->schema, &copy))
        return needle__no_memory(err);
    for (size_t i = 0; i < copy.child_count; i++) {
        ptrdiff_t at = needle__name_counterpart(first, &copy, i);
        own_disputed[i] = at >= 0 && disputed[at] && copy.children[i].type != NEEDLE__NULL;
    }
    NEEDLE__TRY(blank(u->context, number, own_disputed, &copy, err));
    if (needle__field_same(&copy, file->schema, NEEDLE__BY_NAME))
        return NEEDLE_OK;
    if (number > 0 && file[-1].schema && needle__field_same(&copy, file[-1].schema, NEEDLE__BY_NAME) &&
        needle__field_same_annotations(&copy, file[-1].schema)) {
        file->schema = file[-1].schema;
        return NEEDLE_OK;
    }
    needle__field *kept = needle__arena_alloc(u->arena, 1, sizeof *kept);
    file->schema = kept;
    return kept && needle__field_copy(u->arena, &copy, kept) ? NEEDLE_OK : needle__no_memory(err);
}

/* Finding the columns of nulls takes reading, so that is done only where files differ on a type. */
static needle_status blank_nulls(const needle__union *u, const needle__field *first, dispute_kind kind,
                                 needle_error *err)
{
    needle__blank_fn blank = kind == ANY_TYPES ? u->blank : u->blank_nested;
    bool *disputed = needle__arena_alloc(u->arena, first->child_count, sizeof *disputed);
    if (!disputed)
        return needle__no_memory(err);
    if (!find_disputes(u, first, kind, disputed))
        return NEEDLE_OK;
    for (size_t i = 0; i < u->file_count; i++) {
        if (!u->files[i].schema || !u->files[i].has_null_columns)
            continue;
        needle__arena scratch = {0};
        needle_status st = blank_nulls_in(u, blank, i, first, disputed, &scratch, err);
        needle__arena_release(&scratch);
        NEEDLE__TRY(st);
    }
    return NEEDLE_OK;
}

/* The Hive columns of the files that count. */
static needle_status list_folders(const needle__union *u, const needle__field *root, needle__field *out,
                                  needle_error *err)
{
    size_t most = u->folders ? u->folders->child_count : 0;
    bool *listed = needle__arena_alloc(u->arena, most, sizeof *listed);
    *out = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    out->children = needle__arena_alloc(u->arena, most, sizeof *out->children);
    if (!listed || !out->children)
        return needle__no_memory(err);
    for (const needle__union_file *file = u->files; file < u->files + u->file_count; file++) {
        for (size_t i = 0; most > 0 && file->schema && i < file->value_count; i++) {
            ptrdiff_t at = needle__name_find(u->folders, file->values[i].name);
            if (at < 0 || listed[at])
                continue;
            listed[at] = true;
            if (!u->stored_only || needle__name_counterpart(root, u->folders, (size_t)at) >= 0)
                out->children[out->child_count++] = u->folders->children[at];
        }
    }
    return NEEDLE_OK;
}

static needle_status add_folders(const needle__union *u, needle__field *root, needle_error *err)
{
    needle__field folders;
    NEEDLE__TRY(list_folders(u, root, &folders, err));
    if (folders.child_count == 0)
        return NEEDLE_OK;
    needle_status st = needle__field_unify(u->arena, root, &folders, err);
    if (st != NEEDLE_EINVAL)
        return st;
    return needle__error_prefix(err, st, "Hive folders need the type of the files' column (--column-type)");
}

/* Uniting makes all columns nullable that the empty schema lacks, which is all of them. */
static void restore_required(const needle__union *u, needle__field *root)
{
    for (size_t column = 0; column < root->child_count; column++) {
        bool nullable = false;
        for (size_t i = 0; !nullable && i < u->file_count; i++) {
            if (!is_news(u, i))
                continue;
            ptrdiff_t at = needle__name_counterpart(u->files[i].schema, root, column);
            nullable = at < 0 || u->files[i].schema->children[at].nullable;
        }
        root->children[column].nullable = nullable;
    }
}

needle_status needle__union_make(const needle__union *u, needle__field *out, needle_error *err)
{
    needle__field first;
    leave_out_rowless(u);
    NEEDLE__TRY(blank_outranked(u, err));
    NEEDLE__TRY(merge_files(u, needle__field_complete, &first, err));
    NEEDLE__TRY(blank_nulls(u, &first, ANY_TYPES, err));
    if (u->blank_nested) {
        needle__field rest;
        NEEDLE__TRY(merge_files(u, needle__field_complete, &rest, err));
        NEEDLE__TRY(blank_nulls(u, &rest, NESTED_TYPES, err));
    }
    NEEDLE__TRY(merge_files(u, needle__field_unify, out, err));
    NEEDLE__TRY(add_folders(u, out, err));
    NEEDLE__TRY(needle__field_complete(u->arena, out, &first, err));
    restore_required(u, out);
    return NEEDLE_OK;
}

void needle__union_prefer_text(const needle__union *u, const char *name, needle__field *root)
{
    needle__field *field = find_field(root, name);
    bool any_text = false;
    for (size_t i = 0; field && field->type == NEEDLE__BINARY && i < u->file_count; i++) {
        const needle__field *own = is_news(u, i) ? find_field(u->files[i].schema, name) : NULL;
        if (own && own->type != NEEDLE__NULL && !needle__field_is_bytes(own))
            return;
        any_text |= own && needle__field_is_text(own);
    }
    if (any_text)
        field->type = NEEDLE__UTF8;
}

static needle_status declare(const needle__union *u, const needle__field *declared, needle__field *field,
                             needle_error *err)
{
    needle__field_retype(field, declared);
    for (size_t i = 0; i < u->file_count; i++) {
        const needle__field *own = is_news(u, i) ? find_field(u->files[i].schema, declared->name) : NULL;
        if (own && needle__cast_check(own, field, NEEDLE__BY_NAME, err) != NEEDLE_OK)
            return in_file(needle__error_prefix(err, NEEDLE_EINVAL, "--column-type"), &u->files[i], err);
    }
    return NEEDLE_OK;
}

needle_status needle__union_declare(const needle__union *u, needle__field *root, needle_error *err)
{
    for (size_t i = 0; i < u->declared->child_count; i++) {
        needle__field *field = find_field(root, u->declared->children[i].name);
        if (field)
            NEEDLE__TRY(declare(u, &u->declared->children[i], field, err));
    }
    return NEEDLE_OK;
}

needle_status needle__union_check_declared(const needle__field *root, const char *name, needle_error *err)
{
    needle__path path;
    if (needle__field_resolve(root, name, &path, err) == NEEDLE_OK)
        return NEEDLE_OK;
    return needle__error_prefix(err, NEEDLE_EINVAL, "--column-type");
}

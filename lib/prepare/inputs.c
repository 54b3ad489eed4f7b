#include "prepare/inputs.h"

#include "base/memory.h"
#include "column/names.h"
#include "index/build/hive_types.h"
#include "index/build/null_columns.h"
#include "index/build/schema_union.h"
#include "index/build/skipped_files.h"
#include "parquet/metadata/pandas.h"
#include "store/uri.h"

enum { BATCH_SHARE = 32, SMALLEST_BATCH = 64 << 10 }; /* of the memory budget; in bytes */

typedef struct {
    needle__prepare_job *job;
    needle__footer_fn visit;
    needle__prepare_input *items;
    needle__union_file *files; /* one for each item */
    size_t count;
} survey;

static bool is_outranked(const needle__field *root, size_t column, const needle__source_file *file)
{
    for (size_t i = 0; i < file->value_count; i++) {
        if (needle__name_alike(root->children[column].name, file->values[i].name) &&
            needle__name_find(root, file->values[i].name) == (ptrdiff_t)column)
            return true;
    }
    return false;
}

needle_status needle__prepare_select(const needle__prepare_job *job, const needle__source_file *file,
                                     const bool *wanted, needle__scan *scan, needle_error *err)
{
    const needle__field *root = &needle__scan_schema(scan)->root;
    size_t *columns = needle__calloc(root->child_count, sizeof *columns), count = 0;
    if (!columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < root->child_count; i++) {
        if ((!wanted || wanted[i]) && !is_outranked(root, i, file))
            columns[count++] = i;
    }
    needle_status st = needle__scan_select(scan, columns, count, false, err);
    free(columns);
    needle__scan_spare_memory(scan, job->opts.memory_bytes / BATCH_SHARE + SMALLEST_BATCH);
    return st;
}

/* Rows cannot be taken back from the sorter, so a file that may be skipped is read once beforehand. */
static needle_status try_reading(const needle__prepare_job *job, const needle__source_file *file,
                                 needle__scan *scan, needle_error *err)
{
    NEEDLE__TRY(needle__prepare_select(job, file, NULL, scan, err));
    for (needle__column *batch;;) {
        NEEDLE__TRY(needle__scan_next(scan, &batch, err));
        if (!batch)
            return NEEDLE_OK;
    }
}

static bool is_identical(const needle__field *a, const needle__field *b)
{
    bool same =
        a->nullable == b->nullable && a->child_count == b->child_count && strcmp(a->name, b->name) == 0;
    if (a->child_count == 0)
        return same && needle__field_same(a, b, NEEDLE__BY_NAME);
    for (size_t i = 0; same && i < a->child_count; i++)
        same = is_identical(&a->children[i], &b->children[i]);
    return same && a->type == b->type;
}

static const needle__field *keep_schema(const survey *s, const needle__field *schema)
{
    if (s->count > 0 && is_identical(s->files[s->count - 1].schema, schema) &&
        needle__field_same_annotations(s->files[s->count - 1].schema, schema))
        return s->files[s->count - 1].schema;
    needle__field *copy = needle__arena_alloc(&s->job->arena, 1, sizeof *copy);
    return copy && needle__field_copy(&s->job->arena, schema, copy) ? copy : NULL;
}

static needle_status take_file(survey *s, const needle__source_file *file, needle__scan *scan,
                               needle_error *err)
{
    needle__prepare_job *job = s->job;
    const needle_index_spec *spec = &job->spec;
    uint64_t rows = needle__scan_rows(scan);
    for (size_t i = 0; rows > 0 && i < spec->key_column_count; i++) {
        if (needle__pandas_check(needle__scan_footer(scan), spec->key_columns[i], err) != NEEDLE_OK)
            return needle__error_prefix(err, NEEDLE_EINVAL, "%s", needle__uri_show(file->uri).text);
    }
    const needle__field *schema = keep_schema(s, &needle__scan_schema(scan)->root);
    if (!schema)
        return needle__no_memory(err);
    s->items[s->count].file = file;
    s->items[s->count].rows = rows;
    s->items[s->count].identity = *needle__scan_identity(scan);
    s->files[s->count++] =
        (needle__union_file){file->uri, rows, schema, file->values, file->value_count, true};
    job->input_files++;
    job->input_bytes += needle__scan_identity(scan)->size;
    job->total_rows += rows;
    return s->visit(job, needle__scan_footer(scan), err);
}

static needle_status survey_file(survey *s, const needle__source_file *file, needle_error *err)
{
    needle__prepare_job *job = s->job;
    bool may_skip = job->spec.flags & NEEDLE_BUILD_SKIP_BAD_FILES;
    needle__scan *scan;
    needle_error why;
    NEEDLE__TRY(needle__control_check(&job->control, err));
    needle_status st = needle__scan_open(job->store, file->uri, &file->identity, &job->control, &scan, &why);
    if (st == NEEDLE_OK)
        st = needle__lossless_survey(job, file->uri, scan, &s->items[s->count].findings, &why);
    if (st == NEEDLE_OK && may_skip)
        st = try_reading(job, file, scan, &why);
    if (st == NEEDLE_OK) {
        st = take_file(s, file, scan, err);
    } else if (!needle__is_damage(st)) {
        needle__error_set(err, st, "%s", why.message);
    } else if (!may_skip) {
        st = needle__skipped_advise(st, &why, err);
    } else {
        needle__skipped_note(&job->control, file->uri, why.message, &job->skipped);
        st = needle__buf_status(&job->skipped, err);
    }
    needle__scan_close(scan);
    return st;
}

static needle_status blank_by_reading(void *context, size_t number, const bool *disputed, needle__field *copy,
                                      needle_error *err)
{
    const survey *s = context;
    const needle__prepare_input *in = &s->items[number];
    if (!memchr(disputed, true, copy->child_count))
        return NEEDLE_OK;
    needle__scan *scan;
    NEEDLE__TRY(needle__scan_open(s->job->store, in->file->uri, &in->identity, &s->job->control, &scan, err));
    needle_status st = needle__lossless_adjust(s->job, &in->findings, scan, err);
    if (st == NEEDLE_OK)
        st = needle__prepare_select(s->job, in->file, disputed, scan, err);
    if (st == NEEDLE_OK)
        st = needle__null_columns_read(scan, disputed, copy, err);
    needle__scan_close(scan);
    return st;
}

static bool is_partition_column(const needle__prepare_job *job, const char *name)
{
    for (size_t i = 0; i < job->opts.partition_column_count; i++) {
        if (needle__name_alike(job->opts.partition_columns[i], name))
            return true;
    }
    return false;
}

/* The declarations that concern stored columns. One for a partition column concerns the folders that it
 * becomes. */
static needle_status stored_declarations(needle__prepare_job *job, const needle__field *schema,
                                         needle__field *out, needle_error *err)
{
    if (!needle__field_copy(&job->arena, &job->declared, out))
        return needle__no_memory(err);
    out->child_count = 0;
    for (size_t i = 0; i < job->declared.child_count; i++) {
        const char *name = job->declared.children[i].name;
        if (needle__name_find(&job->folders, name) < 0)
            NEEDLE__TRY(needle__union_check_declared(schema, name, err));
        if (!is_partition_column(job, name))
            out->children[out->child_count++] = job->declared.children[i];
    }
    return NEEDLE_OK;
}

static needle_status unite(survey *s, needle__field *schema, needle_error *err)
{
    needle__prepare_job *job = s->job;
    needle__field declared = job->declared;
    needle__union all = {.arena = &job->arena,
                         .files = s->files,
                         .file_count = s->count,
                         .folders = &job->folders,
                         .declared = &declared,
                         .stored_only = true,
                         .blank = blank_by_reading,
                         .context = s};
    NEEDLE__TRY(needle__union_make(&all, schema, err));
    for (size_t i = 0; i < job->spec.key_column_count; i++)
        needle__union_prefer_text(&all, job->spec.key_columns[i], schema);
    NEEDLE__TRY(stored_declarations(job, schema, &declared, err));
    return needle__union_declare(&all, schema, err);
}

static needle_status type_folders(const survey *s, needle_error *err)
{
    needle__prepare_job *job = s->job;
    needle__source taken = {.files = needle__calloc(s->count, sizeof *taken.files), .file_count = s->count};
    if (!taken.files)
        return needle__no_memory(err);
    for (size_t i = 0; i < s->count; i++)
        taken.files[i] = *s->items[i].file;
    needle__folder_rules rules = {.arena = &job->arena,
                                  .store = job->store,
                                  .control = &job->control,
                                  .declared = &job->declared,
                                  .time_column = job->spec.time_column};
    needle_status st = needle__folders_type(&rules, &taken, &job->folders, err);
    free(taken.files);
    return st;
}

needle_status needle__prepare_survey(needle__prepare_job *job, const needle__source *source,
                                     needle__footer_fn visit, needle__prepare_inputs *out, needle_error *err)
{
    survey s = {job, visit, needle__arena_alloc(&job->arena, source->file_count, sizeof *s.items),
                needle__arena_alloc(&job->arena, source->file_count, sizeof *s.files), 0};
    *out = (needle__prepare_inputs){.items = s.items,
                                    .schema = needle__arena_alloc(&job->arena, 1, sizeof *out->schema)};
    if (!s.items || !s.files || !out->schema)
        return needle__no_memory(err);
    for (size_t i = 0; i < source->file_count; i++) {
        NEEDLE__TRY(survey_file(&s, &source->files[i], err));
        needle__control_progress(&job->control, "footers", i + 1, source->file_count);
    }
    if (s.count == 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "none of the data's Parquet files can be read");
    const needle__field *first = s.files->schema;
    NEEDLE__TRY(type_folders(&s, err));
    NEEDLE__TRY(unite(&s, out->schema, err));
    out->retyped = !needle__field_same(first, out->schema, NEEDLE__BY_NAME);
    for (size_t i = 0; i < s.count; i++) {
        if (s.files[i].schema)
            s.items[out->count++] = s.items[i];
    }
    return NEEDLE_OK;
}

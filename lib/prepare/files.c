/* Reads Parquet files as the input of prepare, one Hive folder at a time, and casts their rows to the
 * common schema. */
#include "base/hash.h"
#include "base/memory.h"
#include "column/cast.h"
#include "column/names.h"
#include "column/text.h"
#include "parquet/format/format.h"
#include "parquet/metadata/type_hints.h"
#include "prepare/inputs.h"
#include "source/directory/hive.h"
#include "store/uri.h"

typedef needle__prepare_input input;

/* The rows of some inputs, one file after another. */
typedef struct {
    needle__prepare_job *job;
    const input *next, *end;
    needle__scan *scan;
    needle__column converted;
} reader;

/* Appends the last folder of `uri` that gives a value to `name`. */
static void add_folder(needle__buf *out, const char *uri, const char *name)
{
    needle__buf label = {0};
    const char *found = NULL;
    for (const char *at = uri, *slash; (slash = strchr(at, '/')); at = slash + 1) {
        const char *equals = memchr(at, '=', (size_t)(slash - at));
        label.size = 0;
        if (!equals || !needle__buf_append(&label, at, (size_t)(equals - at)) || !needle__buf_byte(&label, 0))
            continue;
        needle__uri_decode((char *)label.data);
        if (strcmp((char *)label.data, name) == 0)
            found = at;
    }
    out->failed |= label.failed;
    if (found)
        needle__buf_append(out, found, strcspn(found, "/") + 1);
    needle__buf_release(&label);
}

static const char *folders_of(needle__arena *arena, const needle__source_file *file)
{
    needle__buf path = {0};
    for (size_t i = 0; i < file->value_count; i++)
        add_folder(&path, file->uri, file->values[i].name);
    const char *text = needle__arena_text(arena, needle__buf_string(&path));
    bool failed = path.failed;
    needle__buf_release(&path);
    return failed ? NULL : text;
}

/* Arrow's readers also restore categories, and pandas its index, from this entry. It is kept if every file
 * has the same one, and the output has their very columns. Otherwise the writer makes its own. */
static needle__bytes arrow_entry(const needle__footer *footer)
{
    const needle__bytes *value = needle__footer_find(footer, NEEDLE__ARROW_ENTRY), none = {0};
    if (!value || value->left == 0 || memchr(value->next, 0, value->left) || footer->schema->node.has_variant)
        return none;
    for (size_t i = 0; i < footer->schema->leaf_count; i++) {
        if (footer->schema->leaves[i].physical == NEEDLE__PHYSICAL_INT96 || footer->schema->leaves[i].legacy)
            return none;
    }
    return *value;
}

static needle_status note_arrow_entry(needle__prepare_job *job, const needle__footer *footer,
                                      needle_error *err)
{
    needle__bytes value = arrow_entry(footer);
    const char **entry = job->arrow_entry;
    if (value.left == 0) {
        entry[1] = NULL;
        return NEEDLE_OK;
    }
    if (job->input_files > 1) {
        if (entry[1] &&
            needle__bytes_compare(value, (needle__bytes){(const uint8_t *)entry[1], strlen(entry[1])}) != 0)
            entry[1] = NULL;
        return NEEDLE_OK;
    }
    entry[0] = NEEDLE__ARROW_ENTRY;
    entry[1] = needle__arena_copy(&job->arena, value.next, value.left);
    return entry[1] ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status open_next(reader *r, needle_error *err)
{
    const input *in = r->next++;
    NEEDLE__TRY(
        needle__scan_open(r->job->store, in->file->uri, &in->identity, &r->job->control, &r->scan, err));
    NEEDLE__TRY(needle__lossless_adjust(r->job, &in->findings, r->scan, err));
    return needle__prepare_select(r->job, in->file, NULL, r->scan, err);
}

/* No budget can shrink a page or a dictionary, and one of each is open for every column. */
static void close_file(reader *r)
{
    size_t needed = needle__scan_memory(r->scan);
    if (needed > r->job->budget && !r->job->warned_of_memory) {
        needle__control_log(&r->job->control, NEEDLE_LOG_WARNING,
                            "%s: its pages and dictionaries alone take up to %zu MiB to read, which is over "
                            "the memory budget",
                            needle__uri_show(r->next[-1].file->uri).text, (needed >> 20) + 1);
        r->job->warned_of_memory = true;
    }
    needle__scan_close(r->scan);
    r->scan = NULL;
}

static needle_status next_batch(void *self, needle__column **batch, needle_error *err)
{
    reader *r = self;
    for (*batch = NULL; !*batch;) {
        if (!r->scan && r->next == r->end)
            return NEEDLE_OK;
        if (!r->scan)
            NEEDLE__TRY(open_next(r, err));
        NEEDLE__TRY(needle__scan_next(r->scan, batch, err));
        if (!*batch)
            close_file(r);
    }
    if (needle__field_same((*batch)->field, r->converted.field, NEEDLE__BY_NAME))
        return NEEDLE_OK;
    needle__column_clear(&r->converted);
    needle_status st = needle__cast_append(&r->converted, *batch, NEEDLE__BY_NAME, err);
    *batch = &r->converted;
    return st == NEEDLE_OK
               ? st
               : needle__error_prefix(err, st, "%s", needle__uri_show(r->next[-1].file->uri).text);
}

/* Makes a folder's value that of a field which a file lacks. */
static needle_status set_absent(needle__arena *arena, needle__field *field, needle_text value,
                                needle_error *err)
{
    needle__column column = {0};
    needle__buf text = {0};
    needle_status st = needle__column_init(&column, field, err);
    if (st == NEEDLE_OK)
        st = needle__hive_append(&column, value, 1, err);
    if (st == NEEDLE_OK) {
        needle__text_format(&column, 0, &text);
        field->absent = needle__arena_text(arena, needle__buf_string(&text));
        st = field->absent && !text.failed ? NEEDLE_OK : needle__no_memory(err);
    }
    needle__buf_release(&text);
    needle__column_release(&column);
    return st;
}

/* Where files have a column and a folder has its name, the folder fills it. */
static needle_status fill_from_folders(needle__arena *arena, needle__field *schema,
                                       const needle__source_file *file, needle_error *err)
{
    for (size_t i = 0; i < schema->child_count; i++)
        schema->children[i].absent = NULL;
    for (size_t i = 0; i < file->value_count; i++) {
        ptrdiff_t column = needle__name_find(schema, file->values[i].name);
        if (column >= 0 && file->values[i].text.data)
            NEEDLE__TRY(set_absent(arena, &schema->children[column], file->values[i].text, err));
    }
    return NEEDLE_OK;
}

/* Hashes all that decides which files a folder's inputs become. The result is never 0. */
static needle_status digest_inputs(const needle__prepare_job *job, const needle__field *schema,
                                   const input *first, const input *end, uint64_t *out, needle_error *err)
{
    needle__buf bytes = {0};
    needle__buf_sized(&bytes, first->folder, strlen(first->folder));
    needle__provenance_add_schema(schema, &bytes);
    needle__provenance_add_options(&job->file, &bytes);
    needle__buf_varint(&bytes, job->opts.file_bytes);
    needle__buf_varint(&bytes, job->partition.count);
    for (size_t i = 0; i < job->partition.count; i++)
        needle__buf_varint(&bytes, job->partition.paths[i].steps[0]);
    for (const input *in = first; in < end; in++)
        needle__provenance_add_input(in->file->uri, &in->identity, &bytes);
    needle_status st = needle__buf_status(&bytes, err);
    *out = needle__hash(bytes.data, bytes.size, 0) | 1;
    needle__buf_release(&bytes);
    return st;
}

static needle_status prepare_inputs(needle__prepare_job *job, needle__field *schema, const input *first,
                                    const input *end, needle_error *err)
{
    reader r = {.job = job, .next = first, .end = end};
    NEEDLE__TRY(fill_from_folders(&job->arena, schema, first->file, err));
    uint64_t digest;
    NEEDLE__TRY(digest_inputs(job, schema, first, end, &digest, err));
    if (needle__earlier_keep(&job->swap.earlier, digest)) {
        job->partitions_unchanged++;
        for (const input *in = first; in < end; in++)
            job->total_rows -= in->rows;
        return NEEDLE_OK;
    }
    needle_status st = needle__column_init(&r.converted, schema, err);
    if (st == NEEDLE_OK)
        st = needle__prepare_folder(job, first->folder, digest,
                                    &(needle__batches){schema, &r, next_batch, NULL}, err);
    needle__scan_close(r.scan);
    needle__column_release(&r.converted);
    return st;
}

static int by_folder(const void *left, const void *right)
{
    const input *a = left, *b = right;
    int order = strcmp(a->folder, b->folder);
    return order ? order : strcmp(a->file->uri, b->file->uri);
}

needle_status needle__prepare_files(needle__prepare_job *job, const needle__source *source, needle_error *err)
{
    needle__prepare_inputs surveyed;
    NEEDLE__TRY(needle__prepare_survey(job, source, note_arrow_entry, &surveyed, err));
    needle__field *schema = surveyed.schema;
    input *inputs = surveyed.items;
    size_t count = surveyed.count;
    for (size_t i = 0; i < count; i++) {
        inputs[i].folder = folders_of(&job->arena, inputs[i].file);
        if (!inputs[i].folder)
            return needle__no_memory(err);
    }
    NEEDLE__TRY(needle__prepare_bind(job, schema, err));
    job->file.metadata = job->arrow_entry;
    job->file.metadata_count = job->arrow_entry[1] && !surveyed.retyped && job->partition.count == 0 &&
                               job->file.layout.events == NEEDLE__EVENTS_FLAT;
    qsort(inputs, count, sizeof *inputs, by_folder);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(inputs[end].folder, inputs[first].folder) == 0)
            end++;
        NEEDLE__TRY(prepare_inputs(job, schema, inputs + first, inputs + end, err));
    }
    return NEEDLE_OK;
}

#include "prepare/earlier.h"

#include "base/json_load.h"
#include "base/memory.h"
#include "index/build/skipped_files.h"
#include "parquet/mapping/page_copies.h"
#include "parquet/scan.h"
#include "prepare/target.h"
#include "store/uri.h"

typedef struct {
    const char *uri;
    needle__earlier_output *out;
} listing;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns what follows "part-NNNNN" in the name of a data file, which tells the run that wrote it. Returns
 * NULL for any other name. */
static const char *run_of(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!starts_with(name, "part-"))
        return NULL;
    const char *number = name + strlen("part-"), *run = number + strspn(number, "0123456789");
    const char *suffix = run;
    if (*run == '-' && strspn(run + 1, "0123456789abcdef") == NEEDLE__RUN_DIGITS)
        suffix += 1 + NEEDLE__RUN_DIGITS;
    return run - number >= 5 && strcmp(suffix, ".parquet") == 0 ? run : NULL;
}

static needle__output_kind kind_of(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    if (strcmp(path, "_SUCCESS") == 0)
        return NEEDLE__OUTPUT_SUCCESS;
    if (starts_with(path, NEEDLE__STAGED_PREFIX))
        return NEEDLE__OUTPUT_TEMPORARY;
    if (*path == '_' || *path == '.' || strstr(path, "/.") || !dot || strcmp(dot, ".parquet") != 0)
        return NEEDLE__OUTPUT_OTHER;
    if (starts_with(name, NEEDLE__MARKER_STEM))
        return NEEDLE__OUTPUT_MARKER;
    return run_of(name) ? NEEDLE__OUTPUT_DATA : NEEDLE__OUTPUT_FOREIGN;
}

static needle_status add_file(void *context, const char *name, const needle__identity *identity,
                              needle_error *err)
{
    const listing *l = context;
    needle__earlier_output *out = l->out;
    if (name[0] == '\0' || name[strlen(name) - 1] == '/') /* some tools store folders as objects */
        return NEEDLE_OK;
    char *final = needle__arena_text(&out->arena, name);
    const char *uri = needle__target_join(&out->arena, l->uri, name);
    if (!final || !uri || !NEEDLE__GROW(out->files, out->capacity, out->count + 1))
        return needle__no_memory(err);
    needle__store_final_name(final);
    needle__output_kind kind = kind_of(final);
    if (strcmp(final, name) != 0 && kind != NEEDLE__OUTPUT_OTHER)
        kind = NEEDLE__OUTPUT_TEMPORARY;
    out->files[out->count++] = (needle__output_file){uri, kind, .identity = *identity};
    return NEEDLE_OK;
}

static int by_uri(const void *left, const void *right)
{
    return strcmp(((const needle__output_file *)left)->uri, ((const needle__output_file *)right)->uri);
}

needle_status needle__earlier_list(needle_store *store, const char *uri, const needle__control *control,
                                   needle__earlier_output *out, needle_error *err)
{
    *out = (needle__earlier_output){0};
    NEEDLE__TRY(needle__store_list(store, uri, add_file, &(listing){uri, out}, control, err));
    if (out->count > 1)
        qsort(out->files, out->count, sizeof *out->files, by_uri);
    return NEEDLE_OK;
}

static needle_status read_mode(needle__earlier_output *earlier, const needle__footer *footer,
                               needle_error *err)
{
    const needle__bytes *value = needle__footer_find(footer, NEEDLE__LAYOUT_ENTRY);
    json_t *entry = NULL;
    if (value)
        NEEDLE__TRY(needle__json_load(value->next, value->left, 0, &entry, NULL, err));
    const char *mode = json_string_value(json_object_get(entry, "mode"));
    earlier->mode = needle__arena_text(&earlier->arena, mode ? mode : "plain");
    json_decref(entry);
    return earlier->mode ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status read_footer(needle__earlier_output *earlier, needle__output_file *file,
                                 const needle__footer *footer, needle_error *err)
{
    static const char writer[] = "needle version ";
    if (footer->created_by.left < strlen(writer) ||
        memcmp(footer->created_by.next, writer, strlen(writer)) != 0) {
        file->kind = NEEDLE__OUTPUT_FOREIGN;
        return NEEDLE_OK;
    }
    if (!earlier->mode)
        NEEDLE__TRY(read_mode(earlier, footer, err));
    NEEDLE__TRY(needle__provenance_read(footer, &file->provenance, err));
    if (file->provenance.digest != 0)
        earlier->by_digest[earlier->digest_count++] = file;
    return NEEDLE_OK;
}

static int by_digest_and_run(const void *left, const void *right)
{
    const needle__output_file *a = *(needle__output_file *const *)left;
    const needle__output_file *b = *(needle__output_file *const *)right;
    if (a->provenance.digest != b->provenance.digest)
        return a->provenance.digest < b->provenance.digest ? -1 : 1;
    return strcmp(run_of(a->uri), run_of(b->uri));
}

needle_status needle__earlier_survey(needle__earlier_output *earlier, needle_store *store, const char *uri,
                                     const needle__control *control, needle_error *err)
{
    earlier->by_digest = needle__arena_alloc(&earlier->arena, earlier->count, sizeof(needle__output_file *));
    if (!earlier->by_digest)
        return needle__no_memory(err);
    for (size_t i = 0; i < earlier->count; i++) {
        needle__output_file *file = &earlier->files[i];
        if (file->kind == NEEDLE__OUTPUT_DATA) {
            needle__scan *scan;
            needle_status st = needle__scan_open(store, file->uri, &file->identity, control, &scan, err);
            if (st == NEEDLE_OK)
                st = read_footer(earlier, file, needle__scan_footer(scan), err);
            needle__scan_close(scan);
            if (st != NEEDLE_OK && !needle__is_damage(st))
                return st;
        }
        if (file->kind == NEEDLE__OUTPUT_FOREIGN)
            return needle__fail(err, NEEDLE_EEXISTS,
                                "the output holds %s, which prepare did not write; move it away, or choose "
                                "another output",
                                needle__uri_show(file->uri).text);
    }
    if (!earlier->mode && needle__earlier_count(earlier, NEEDLE__OUTPUT_MARKER) == 0 &&
        needle__earlier_count(earlier, NEEDLE__OUTPUT_TEMPORARY) < earlier->count)
        return needle__fail(err, NEEDLE_EEXISTS,
                            "%s holds files, but no readable output of prepare to update; remove it or "
                            "choose another",
                            needle__uri_show(uri).text);
    qsort(earlier->by_digest, earlier->digest_count, sizeof(needle__output_file *), by_digest_and_run);
    return NEEDLE_OK;
}

static size_t first_with_digest(const needle__earlier_output *earlier, uint64_t digest)
{
    size_t low = 0, high = earlier->digest_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (earlier->by_digest[middle]->provenance.digest < digest)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool needle__earlier_keep(needle__earlier_output *earlier, uint64_t digest)
{
    needle__output_file **files = earlier->by_digest;
    size_t first = first_with_digest(earlier, digest);
    for (size_t end = first; first < earlier->digest_count && files[first]->provenance.digest == digest;
         first = end) {
        uint64_t written = 0;
        for (; end < earlier->digest_count && by_digest_and_run(&files[first], &files[end]) == 0; end++)
            written += files[end]->provenance.files;
        if (written != end - first)
            continue;
        while (first < end)
            files[first++]->kept = true;
        return true;
    }
    return false;
}

size_t needle__earlier_count(const needle__earlier_output *earlier, needle__output_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < earlier->count; i++)
        count += earlier->files[i].kind == kind;
    return count;
}

const needle__output_file *needle__earlier_find(const needle__earlier_output *earlier, const char *uri)
{
    if (earlier->count == 0)
        return NULL;
    return bsearch(&(needle__output_file){.uri = uri}, earlier->files, earlier->count, sizeof *earlier->files,
                   by_uri);
}

void needle__earlier_release(needle__earlier_output *earlier)
{
    free(earlier->files);
    needle__arena_release(&earlier->arena);
    *earlier = (needle__earlier_output){0};
}

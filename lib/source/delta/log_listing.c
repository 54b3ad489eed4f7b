#include "source/delta/log_listing.h"

#include <stdio.h>

#include "base/memory.h"

enum { VERSION_DIGITS = 20, PART_DIGITS = 10, HINT_LIMIT = 1 << 24, NAME_SIZE = 80 };

typedef struct {
    needle__delta_listing *listing;
    const char *log;
    int64_t from;
} lister;

static bool take_word(const char **text, const char *word)
{
    if (strncmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

/* Steps over a number of exactly `digits` digits, and the dot after it. */
static bool take_number(const char **text, size_t digits, int64_t *out)
{
    if (strspn(*text, "0123456789") != digits || (*text)[digits] != '.')
        return false;
    *out = strtoll(*text, NULL, 10);
    *text += digits + 1;
    return *out < INT64_MAX;
}

/* `rest` follows "checkpoint.". It is "parquet", "PART.PARTS.parquet", "UUID.parquet" or "UUID.json". */
static bool parse_checkpoint(const char *rest, needle__delta_log_file *out)
{
    const char *numbered = rest, *dot = strchr(rest, '.');
    int64_t part, count;
    out->kind = NEEDLE__DELTA_CHECKPOINT;
    if (take_number(&numbered, PART_DIGITS, &part) && take_number(&numbered, PART_DIGITS, &count)) {
        out->part = part;
        out->part_count = count;
        return part >= 1 && part <= count && strcmp(numbered, "parquet") == 0;
    }
    out->is_json = dot && strcmp(dot + 1, "json") == 0;
    return out->is_json || strcmp(dot ? dot + 1 : rest, "parquet") == 0;
}

/* A log compaction file only repeats commits, so it is not read. It does prove that they were made. */
static bool parse_name(const char *name, needle__delta_log_file *out, int64_t *newest)
{
    int64_t last;
    bool known;
    if (strchr(name, '/') || !take_number(&name, VERSION_DIGITS, &out->version))
        return false;
    if (take_number(&name, VERSION_DIGITS, &last)) {
        if (strcmp(name, "compacted.json") == 0)
            *newest = NEEDLE__MAX(*newest, last);
        return false;
    }
    if (take_word(&name, "checkpoint.")) {
        known = parse_checkpoint(name, out);
    } else {
        out->kind = strcmp(name, "crc") == 0 ? NEEDLE__DELTA_CHECKSUM : NEEDLE__DELTA_COMMIT;
        known = out->kind == NEEDLE__DELTA_CHECKSUM || strcmp(name, "json") == 0;
    }
    if (known)
        *newest = NEEDLE__MAX(*newest, out->version);
    return known;
}

static needle_status visit(void *context, const char *name, const needle__identity *identity,
                           needle_error *err)
{
    const lister *l = context;
    needle__delta_listing *listing = l->listing;
    needle__delta_log_file file = {.identity = *identity, .part = 1, .part_count = 1};
    if (!parse_name(name, &file, &listing->newest) || file.version < l->from)
        return NEEDLE_OK;
    size_t size = strlen(l->log) + strlen(name) + 2;
    char *uri = needle__arena_alloc(&listing->arena, size, 1);
    if (!uri || !NEEDLE__GROW(listing->files, listing->capacity, listing->count + 1))
        return needle__no_memory(err);
    snprintf(uri, size, "%s/%s", l->log, name);
    file.uri = uri;
    file.name = uri + strlen(l->log) + 1;
    listing->files[listing->count++] = file;
    return NEEDLE_OK;
}

static int compare_files(const void *left, const void *right)
{
    const needle__delta_log_file *a = left, *b = right;
    if (a->version != b->version)
        return a->version < b->version ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->part_count != b->part_count)
        return a->part_count < b->part_count ? -1 : 1;
    return strcmp(a->name, b->name);
}

needle_status needle__delta_list(const needle__delta_table *table, int64_t from, needle__delta_listing *out,
                                 needle_error *err)
{
    char after[NAME_SIZE] = "";
    if (from > 0)
        snprintf(after, sizeof after, NEEDLE__DELTA_VERSION, from);
    char *log = needle__format("%s/" NEEDLE__DELTA_LOG, table->folder);
    if (!log)
        return needle__no_memory(err);
    out->newest = -1;
    needle_status st = needle__store_list_after(table->store, log, after, visit, &(lister){out, log, from},
                                                table->control, err);
    free(log);
    if (out->count > 1)
        qsort(out->files, out->count, sizeof *out->files, compare_files);
    return st;
}

void needle__delta_listing_release(needle__delta_listing *listing)
{
    free(listing->files);
    needle__arena_release(&listing->arena);
    *listing = (needle__delta_listing){0};
}

const needle__delta_log_file *needle__delta_listing_find(const needle__delta_listing *listing,
                                                         int64_t version, needle__delta_log_kind kind)
{
    const needle__delta_log_file *found = NULL;
    for (size_t i = listing->count; i > 0 && listing->files[i - 1].version >= version; i--) {
        if (listing->files[i - 1].version == version && listing->files[i - 1].kind == kind)
            found = &listing->files[i - 1];
    }
    return found;
}

/* The number of the first part that the checkpoint whose files start at `at` lacks, or 0. A writer that
 * failed may leave an empty file. */
static int64_t lacking_part(const needle__delta_listing *listing, size_t at)
{
    const needle__delta_log_file *first = &listing->files[at];
    for (int64_t part = 1; part <= first->part_count; part++, at++) {
        const needle__delta_log_file *file = &listing->files[at];
        if (at == listing->count || file->version != first->version ||
            file->part_count != first->part_count || file->part != part || file->identity.size == 0)
            return part;
    }
    return 0;
}

const needle__delta_log_file *needle__delta_listing_checkpoint(const needle__delta_listing *listing)
{
    for (size_t at = listing->count; at-- > 0;) {
        if (listing->files[at].kind == NEEDLE__DELTA_CHECKPOINT && lacking_part(listing, at) == 0)
            return &listing->files[at];
    }
    return NULL;
}

/* Names a file that a listed checkpoint of `version` or later lacks. No such checkpoint is whole. */
static bool name_lacking_part(const needle__delta_listing *listing, int64_t version, char name[NAME_SIZE])
{
    for (size_t at = 0; at < listing->count; at++) {
        const needle__delta_log_file *file = &listing->files[at];
        if (file->kind != NEEDLE__DELTA_CHECKPOINT || file->version < version)
            continue;
        if (file->part_count == 1)
            snprintf(name, NAME_SIZE, "%s", file->name);
        else
            snprintf(name, NAME_SIZE,
                     NEEDLE__DELTA_VERSION ".checkpoint.%010" PRId64 ".%010" PRId64 ".parquet", file->version,
                     lacking_part(listing, at), file->part_count);
        return true;
    }
    return false;
}

static bool name_hinted(const json_t *hint, int64_t version, char name[NAME_SIZE])
{
    int64_t hinted;
    const char *path = needle__doc_text(json_object_get(hint, "v2Checkpoint"), "path");
    if (!needle__doc_int64(hint, "version", &hinted) || hinted < version)
        return false;
    if (path)
        snprintf(name, NAME_SIZE, "%s", path);
    else
        snprintf(name, NAME_SIZE, NEEDLE__DELTA_VERSION ".checkpoint.%sparquet", hinted,
                 needle__doc_member(hint, "parts") ? "*." : "");
    return true;
}

/* Names the checkpoint that _last_checkpoint speaks of. It only improves a message, so it may fail. */
static bool name_last_checkpoint(const needle__delta_table *table, int64_t version, char name[NAME_SIZE])
{
    needle__buf text = {0};
    json_t *hint = NULL;
    char *uri = needle__format("%s/" NEEDLE__DELTA_LOG "/_last_checkpoint", table->folder);
    bool named =
        uri &&
        needle__store_get(table->store, uri, HINT_LIMIT, &text, NULL, table->control, NULL) == NEEDLE_OK &&
        needle__doc_parse(needle__buf_bytes(&text), &hint, NULL) == NEEDLE_OK &&
        name_hinted(hint, version, name);
    json_decref(hint);
    needle__buf_release(&text);
    free(uri);
    return named;
}

needle_status needle__delta_fail_missing(const needle__delta_table *table,
                                         const needle__delta_listing *listing, int64_t version,
                                         needle_error *err)
{
    char checkpoint[NAME_SIZE];
    if (name_lacking_part(listing, version, checkpoint) || name_last_checkpoint(table, version, checkpoint))
        return needle__fail(err, NEEDLE_ENOTFOUND,
                            "the Delta checkpoint %s/" NEEDLE__DELTA_LOG
                            "/%s is missing or empty, and the log entry " NEEDLE__DELTA_VERSION
                            ".json, which it covers, is missing too; restore one of them",
                            table->folder, checkpoint, version);
    return needle__fail(err, NEEDLE_ENOTFOUND,
                        "the Delta log entry %s/" NEEDLE__DELTA_LOG "/" NEEDLE__DELTA_VERSION
                        ".json is missing, though the log reaches version %" PRId64
                        ", and no checkpoint covers it; restore it",
                        table->folder, version, listing->newest);
}

char *needle__delta_commit_uri(const needle__delta_table *table, int64_t version)
{
    return needle__format("%s/" NEEDLE__DELTA_LOG "/" NEEDLE__DELTA_VERSION ".json", table->folder, version);
}

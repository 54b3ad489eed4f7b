/* Tables that are found by path. A commit to a Hadoop table is the creation of metadata/vN.metadata.json;
 * version-hint.text is written afterwards, so it may lag, be missing or be half written. */
#include <inttypes.h>

#include "base/memory.h"
#include "source/formats/decompress.h"
#include "source/iceberg/catalog.h"
#include "store/store.h"
#include "store/uri.h"

enum { HINT_LIMIT = 4096, MAX_DIGITS = 18 };

static const char *const SUFFIXES[] = {".metadata.json", ".gz.metadata.json", ".metadata.json.gz"};

typedef struct {
    int64_t version; /* -1: none yet */
    char *name;
} candidate;

typedef struct {
    needle_store *store;
    const needle__control *control;
    needle__bookmark *bookmark;
    char *folder;
    candidate hadoop; /* v12.metadata.json */
    bool numbered;    /* some file is like 00012-<uuid>.metadata.json, as other catalogs write */
} finder;

static bool ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

/* The number that `text` starts with, or -1. */
static int64_t leading_number(const char *text, const char **rest)
{
    size_t digits = strspn(text, "0123456789");
    *rest = text + digits;
    return digits > 0 && digits <= MAX_DIGITS ? strtoll(text, NULL, 10) : -1;
}

static needle_status offer(candidate *best, int64_t version, const char *name, needle_error *err)
{
    if (version <= best->version)
        return NEEDLE_OK;
    free(best->name);
    *best = (candidate){version, needle__strdup(name)};
    return best->name ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status read_hint(const finder *f, int64_t *version, needle_error *err)
{
    char *uri = needle__format("%s/version-hint.text", f->folder);
    if (!uri)
        return needle__no_memory(err);
    needle__buf text = {0};
    needle_error problem;
    const char *rest;
    needle_status st =
        needle__store_get(f->store, uri, HINT_LIMIT, &text, &f->bookmark->identity, f->control, &problem);
    *version = st == NEEDLE_OK ? leading_number(needle__buf_string(&text), &rest) : -1;
    needle__buf_release(&text);
    /* The hint is the better witness, because it also changes if the next file has another suffix. */
    if (st == NEEDLE_OK)
        f->bookmark->witness = uri;
    else
        free(uri);
    if (st == NEEDLE_OK || st == NEEDLE_ENOTFOUND || st == NEEDLE_ELIMIT)
        return NEEDLE_OK;
    return needle__fail(err, st, "%s", problem.message);
}

/* Offers the file of this version, if there is one. */
static needle_status probe(finder *f, int64_t version, needle_error *err)
{
    for (size_t i = 0; i < NEEDLE__COUNT(SUFFIXES) && f->hadoop.version != version; i++) {
        char *uri = needle__format("%s/v%" PRId64 "%s", f->folder, version, SUFFIXES[i]);
        if (!uri)
            return needle__no_memory(err);
        needle__identity identity;
        needle_error problem;
        needle_status st = needle__store_stat(f->store, uri, &identity, f->control, &problem);
        if (st == NEEDLE_OK)
            st = offer(&f->hadoop, version, strrchr(uri, '/') + 1, &problem);
        free(uri);
        if (st != NEEDLE_OK && st != NEEDLE_ENOTFOUND)
            return needle__fail(err, st, "%s", problem.message);
    }
    return NEEDLE_OK;
}

static needle_status visit(void *context, const char *name, const needle__identity *identity,
                           needle_error *err)
{
    (void)identity;
    finder *f = context;
    const char *rest;
    int64_t version = leading_number(name + (name[0] == 'v'), &rest);
    for (size_t i = 0; version >= 0 && !strchr(name, '/') && i < NEEDLE__COUNT(SUFFIXES); i++) {
        if (name[0] == 'v' && strcmp(rest, SUFFIXES[i]) == 0)
            return offer(&f->hadoop, version, name, err);
        f->numbered |= name[0] != 'v' && rest[0] == '-' && ends_with(rest, SUFFIXES[i]);
    }
    return NEEDLE_OK;
}

static needle_status find_newest(finder *f, const char **name, needle_error *err)
{
    int64_t hint;
    NEEDLE__TRY(read_hint(f, &hint, err));
    for (int64_t version = hint; version >= 0; version++) {
        NEEDLE__TRY(probe(f, version, err));
        if (f->hadoop.version != version)
            break;
    }
    if (!f->hadoop.name)
        NEEDLE__TRY(needle__store_list(f->store, f->folder, visit, f, f->control, err));
    *name = f->hadoop.name;
    /* Other catalogs write the file first and commit it afterwards, so the newest may never have counted. */
    if (!*name && f->numbered)
        return needle__fail(err, NEEDLE_EINVAL,
                            "this is no Hadoop table, so only its catalog knows which metadata file was "
                            "committed; give the catalog (--catalog rest), or give --table the file that the "
                            "catalog names as metadata_location, in %s",
                            needle__uri_show(f->folder).text);
    if (!*name)
        return needle__fail(err, NEEDLE_ENOTFOUND,
                            "%s holds no Iceberg metadata file; give the table's own folder",
                            needle__uri_show(f->folder).text);
    /* The hint never runs ahead, so a commit was lost, and an older one would bring deleted rows back. */
    if (f->hadoop.version < hint)
        return needle__fail(err, NEEDLE_ENOTFOUND,
                            "%s/v%" PRId64 ".metadata.json is missing, though version-hint.text names it; "
                            "restore it, or remove the hint to go back to %s",
                            needle__uri_show(f->folder).text, hint, *name);
    return NEEDLE_OK;
}

static needle_status find_file(finder *f, const char *table, char **uri, needle_error *err)
{
    const char *name;
    f->folder = needle__format("%s/metadata", table);
    if (!f->folder)
        return needle__no_memory(err);
    NEEDLE__TRY(find_newest(f, &name, err));
    *uri = needle__format("%s/%s", f->folder, name);
    f->bookmark->successor =
        needle__format("%s/v%" PRId64 "%s", f->folder, f->hadoop.version + 1, strchr(name, '.'));
    return *uri && f->bookmark->successor ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status table_uri(const needle_iceberg_table *table, char **out, needle_error *err)
{
    if (table->location)
        return needle__uri_normalize(table->location, out, err);
    char *warehouse;
    needle__buf uri = {0};
    needle_text level;
    NEEDLE__TRY(needle__uri_normalize(table->warehouse, &warehouse, err));
    needle__buf_text(&uri, warehouse);
    free(warehouse);
    for (const char *rest = table->table_namespace;
         needle__ice_namespace_next(table->table_namespace, &rest, &level);)
        needle__buf_printf(&uri, "/%.*s", (int)level.size, level.data);
    needle__buf_printf(&uri, "/%s", table->table_name);
    return needle__buf_finish(&uri, out, err);
}

static needle_status read_metadata(const finder *f, const char *uri, needle__ice_catalog *out,
                                   needle_error *err)
{
    needle__buf file = {0}, plain = {0};
    out->label = needle__strdup(needle__uri_show(uri).text);
    needle__identity *identity = NULL;
    if (!f->bookmark->witness) {
        f->bookmark->witness = needle__strdup(uri);
        identity = &f->bookmark->identity;
    }
    if (!out->label || !f->bookmark->witness)
        return needle__no_memory(err);
    needle_status st =
        needle__store_get(f->store, uri, NEEDLE__METADATA_LIMIT, &file, identity, f->control, err);
    if (st != NEEDLE_OK)
        goto done;
    bool gzip = file.size >= 2 && memcmp(file.data, "\x1f\x8b", 2) == 0;
    if (gzip)
        st = needle__decompress_gzip(needle__buf_bytes(&file), &plain, err);
    if (st == NEEDLE_OK)
        st = needle__doc_parse(needle__buf_bytes(gzip ? &plain : &file), &out->metadata, err);
    if (st != NEEDLE_OK)
        needle__error_add_prefix(err, st, "table metadata: %s", out->label);
done:
    needle__buf_release(&file);
    needle__buf_release(&plain);
    return st;
}

needle_status needle__ice_hadoop_load(const needle_iceberg_table *table, needle_store *store,
                                      const needle__control *control, needle__ice_catalog *out,
                                      needle_error *err)
{
    finder f = {.store = store, .control = control, .bookmark = &out->bookmark, .hadoop.version = -1};
    char *given, *found = NULL;
    NEEDLE__TRY(table_uri(table, &given, err));
    bool is_file = table->location && (ends_with(given, ".json") || ends_with(given, ".json.gz"));
    needle_status st = is_file ? NEEDLE_OK : find_file(&f, given, &found, err);
    if (st == NEEDLE_OK)
        st = read_metadata(&f, is_file ? given : found, out, err);
    free(f.hadoop.name);
    free(f.folder);
    free(found);
    free(given);
    return st;
}

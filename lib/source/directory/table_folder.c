#include "source/directory/table_folder.h"

#include "base/memory.h"

typedef struct {
    const char *log; /* the folder, directly below the table's */
    const char *kind;
    const char *advice;
} format;

#define ALONE "give that folder alone as the data of needle index"

static const format formats[] = {
    [NEEDLE__ICEBERG] = {"metadata", "an Iceberg", ALONE ", or use needle iceberg-index"},
    [NEEDLE__DELTA] = {"_delta_log", "a Delta", ALONE},
    [NEEDLE__HUDI] = {".hoodie", "a Hudi",
                      "export its rows as plain Parquet with an engine that reads the table's log"}};

/* "metadata" is a common name, so there the file must be Iceberg's own. */
static bool proves(const format *f, const char *name)
{
    if (f != &formats[NEEDLE__ICEBERG] || strcmp(name, "version-hint.text") == 0)
        return true;
    char first = name[name[0] == 'v'];
    return first >= '0' && first <= '9' && strstr(name, ".metadata.json");
}

static needle_status refuse(const format *f, const char *folder, const char *below, size_t below_size,
                            needle_error *err)
{
    return needle__fail(err, NEEDLE_EINVAL,
                        "%s%s%.*s is %s table, whose folder also holds dead files and deleted rows; %s",
                        folder, below_size ? "/" : "", (int)below_size, below, f->kind, f->advice);
}

/* The format whose log holds `name`, or NULL. *size is that of the table's folder, with its slash. */
static const format *find_log(const char *name, size_t *size)
{
    for (const char *part = name, *end; (end = strchr(part, '/')); part = end + 1) {
        size_t part_size = (size_t)(end - part);
        *size = (size_t)(part - name);
        for (const format *f = formats; f < formats + NEEDLE__COUNT(formats); f++) {
            if (strlen(f->log) == part_size && memcmp(part, f->log, part_size) == 0 && proves(f, end + 1))
                return f;
        }
        if (part[0] == '_' || part[0] == '.') /* what is hidden is not indexed */
            break;
    }
    return NULL;
}

bool needle__table_folder_is_log(const char *name, size_t *folder_size)
{
    return find_log(name, folder_size) != NULL;
}

needle_status needle__table_folder_check_name(const char *folder, const char *name, needle_error *err)
{
    size_t size;
    const format *f = find_log(name, &size);
    return f ? refuse(f, folder, name, size - (size > 0), err) : NEEDLE_OK;
}

/* Ends the listing at the first proof. */
static needle_status find_proof(void *context, const char *name, const needle__identity *identity,
                                needle_error *err)
{
    (void)identity;
    return proves(context, name) ? needle__fail(err, NEEDLE_EEXISTS, "found") : NEEDLE_OK;
}

needle_status needle__table_folder_is(needle_store *store, const char *uri, needle__table_format kind,
                                      const needle__control *control, bool *out, needle_error *err)
{
    char *log = needle__format("%s/%s", uri, formats[kind].log);
    if (!log)
        return needle__no_memory(err);
    needle_status st = needle__store_list(store, log, find_proof, (void *)&formats[kind], control, err);
    free(log);
    *out = st == NEEDLE_EEXISTS;
    return *out ? NEEDLE_OK : st;
}

/* A listing that fails proves nothing: credentials may well end at the folder that was given. */
static needle_status check_table(needle_store *store, const char *table, needle__table_format kind,
                                 const needle__control *control, needle_error *err)
{
    bool found = false;
    if (needle__table_folder_is(store, table, kind, control, &found, NULL) == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    return found ? refuse(&formats[kind], table, "", 0, err) : NEEDLE_OK;
}

needle_status needle__table_folder_check_above(needle_store *store, const char *uri, const char *cleared,
                                               const needle__control *control, needle_error *err)
{
    char *path = needle__strdup(uri);
    if (!path)
        return needle__no_memory(err);
    bool local = needle__uri_is_local(path);
    const char *scheme = local ? NULL : strstr(path, "://");
    const char *top = scheme ? scheme + 3 : path + 1;
    needle_status st = NEEDLE_OK;
    for (char *slash; st == NEEDLE_OK && (slash = strrchr(path, '/')) && slash >= top;) {
        if (cleared && strncmp(cleared, path, (size_t)(slash + 1 - path)) == 0)
            break;
        *slash = '\0';
        /* On a store each look is a request, so a partition is not taken for a table. */
        if (!local && strchr(strrchr(path, '/'), '='))
            continue;
        for (size_t i = 0; st == NEEDLE_OK && i < NEEDLE__COUNT(formats); i++)
            st = check_table(store, path, (needle__table_format)i, control, err);
    }
    free(path);
    return st;
}

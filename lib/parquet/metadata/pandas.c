#include "parquet/metadata/pandas.h"

#include <cjson/cJSON.h>

#include "column/names.h"

static const char *text_of(const cJSON *object, const char *member)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, member));
}

/* An index without a name goes by the names that pandas gives it when it becomes a column. */
static bool is_called(const cJSON *index, const char *name)
{
    const char *own = text_of(index, "name");
    if (own)
        return needle__name_alike(own, name);
    return strcmp(name, "index") == 0 || strcmp(name, "__index_level_0__") == 0;
}

static bool has_range_index(needle__bytes metadata, const char *name)
{
    cJSON *json = cJSON_ParseWithLength((const char *)metadata.next, metadata.left);
    const cJSON *indexes = cJSON_GetObjectItemCaseSensitive(json, "index_columns");
    bool found = false;
    for (const cJSON *index = indexes ? indexes->child : NULL; index; index = index->next) {
        const char *kind = text_of(index, "kind");
        found |= kind && strcmp(kind, "range") == 0 && is_called(index, name);
    }
    cJSON_Delete(json);
    return found;
}

needle_status needle__pandas_check(const needle__footer *footer, const char *name, needle_error *err)
{
    const needle__bytes key = {(const uint8_t *)"pandas", strlen("pandas")};
    needle__path path;
    if (needle__field_resolve(&footer->schema->root, name, &path, NULL) == NEEDLE_OK)
        return NEEDLE_OK;
    for (size_t i = 0; i < footer->entry_count; i++) {
        const needle__footer_entry *entry = &footer->entries[i];
        if (needle__bytes_compare(entry->key, key) == 0 && has_range_index(entry->value, name))
            return needle__fail(
                err, NEEDLE_EINVAL,
                "\"%s\" is a pandas index (a RangeIndex) that exists only in the footer, and in no "
                "column; write the file with to_parquet(index=True), or after reset_index()",
                name);
    }
    return NEEDLE_OK;
}

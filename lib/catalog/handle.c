#include "catalog/handle.h"

#include <inttypes.h>

#include "catalog/schema.h"
#include "store/uri.h"

const char *needle__catalog_handle_spell_store(const needle__catalog *catalog, const char *store)
{
    const char *inside =
        catalog->folder ? needle__uri_below(store, catalog->folder, strlen(catalog->folder)) : NULL;
    if (!inside)
        return store;
    return strcmp(inside, NEEDLE__USUAL_STORE) == 0 ? "" : inside;
}

needle_status needle__catalog_handle_check_current(const needle__catalog *catalog, needle__db_value version,
                                                   needle__db_value store, needle_error *err)
{
    if (version.number > needle__catalog_schema_newest())
        return needle__fail(err, NEEDLE_EVERSION,
                            "the catalog has been upgraded to version %" PRId64 "; upgrade Needle",
                            version.number);
    const char *spelled = needle__db_string(store);
    if (!spelled || (strcmp(spelled, catalog->store) != 0 &&
                     strcmp(spelled, needle__catalog_handle_spell_store(catalog, catalog->store)) != 0))
        return needle__fail(err, NEEDLE_ESTALE, "the lake's store has moved from %s; open the lake again",
                            catalog->store);
    return NEEDLE_OK;
}

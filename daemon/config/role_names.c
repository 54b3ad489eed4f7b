#include "config/role_names.h"

#include <string.h>

#include "support/words.h"

static const char all_roles[] = ROLE_API ", " ROLE_INGEST ", " ROLE_COMPACTOR ", " ROLE_VIEWS ", " ROLE_GC
                                         ", " ROLE_INDEXER ", " ROLE_PUBLISHER;

static bool lists(const char *names, needle_text name)
{
    needle_text item;
    for (const char *cursor = names; next_item(&cursor, ',', &item);) {
        if (item.size == name.size && strncasecmp(item.data, name.data, name.size) == 0)
            return true;
    }
    return false;
}

bool role_names_include(const settings *config, const char *name)
{
    if (!config->roles)
        return config->lake || strcmp(name, ROLE_API) == 0 || strcmp(name, ROLE_INDEXER) == 0;
    return lists(config->roles, (needle_text){name, strlen(name)});
}

bool role_names_check(const settings *config, needle_error *err)
{
    needle_text item;
    for (const char *cursor = config->roles; next_item(&cursor, ',', &item);) {
        if (!lists(all_roles, item))
            return fail(err, "unknown role \"%.*s\"; the roles are %s", (int)item.size, item.data, all_roles);
    }
    return true;
}

bool role_names_follow(const settings *config, const index_settings *index)
{
    return index->follow && role_names_include(config, ROLE_INDEXER) &&
           (config->roles || index_is_declared(index));
}

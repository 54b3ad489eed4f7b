#include "parquet/metadata/footer.h"

const needle__bytes *needle__footer_find(const needle__footer *footer, const char *name)
{
    needle__bytes key = {(const uint8_t *)name, strlen(name)};
    for (size_t i = 0; i < footer->entry_count; i++) {
        if (needle__bytes_compare(footer->entries[i].key, key) == 0)
            return &footer->entries[i].value;
    }
    return NULL;
}

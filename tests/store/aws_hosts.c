/* Prints where requests would go, and sends none. Each argument is an s3:// URI or the id of a service, and
 * gives one line: its URL, or "error: " and a message. "part:N" gives the size of an upload's part N + 1. */
#include <stdio.h>
#include <stdlib.h>

#include "store/remote/s3/object_url.h"
#include "store/remote/s3/protocol.h"

static needle_status resolve(needle_store *store, const char *what, needle__buf *out, needle_error *err)
{
    needle__service_settings settings;
    NEEDLE__TRY(needle__service_load_settings(needle__service_of("s3://"), store, &settings, err));
    if (strncmp(what, "s3://", 5) == 0)
        return needle__object_url(&settings.address, what, false, out, err);
    if (strncmp(what, "part:", 5) != 0)
        return needle__aws_service_url(store, what, NULL, out, err);
    needle__buf_printf(
        out, "%zu",
        needle__s3_part_size(&settings.address, settings.s3.part_bytes, strtoul(what + 5, NULL, 10)));
    return NEEDLE_OK;
}

int main(int count, char **arguments)
{
    needle_store *store;
    needle_error err;
    if (needle_store_open(NULL, &store, &err) != NEEDLE_OK)
        return 1;
    for (int i = 1; i < count; i++) {
        needle__buf url = {0};
        if (resolve(store, arguments[i], &url, &err) == NEEDLE_OK)
            puts(needle__buf_string(&url));
        else
            printf("error: %s\n", err.message);
        needle__buf_release(&url);
    }
    needle_store_close(store);
    return 0;
}

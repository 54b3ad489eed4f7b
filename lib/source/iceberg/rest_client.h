/* A client of Iceberg's REST catalog protocol, for loading one table. */
#ifndef NEEDLE_SOURCE_ICEBERG_REST_CLIENT_H
#define NEEDLE_SOURCE_ICEBERG_REST_CLIENT_H

#include "source/iceberg/rest_session.h"

typedef struct {
    needle__rest_session session;
    const char *base_uri; /* the session's, unless the catalog names another */
    const char *table_url;
    json_t *config; /* the reply to /v1/config */
} needle__ice_rest;

/* Signs in, and asks for the catalog's settings. Close `rest` after a failure too. */
needle_status needle__ice_rest_open(needle__ice_rest *rest, const needle_iceberg_table *table,
                                    needle_store *store, const needle__control *control, needle_error *err);
void needle__ice_rest_close(needle__ice_rest *rest);

/* Gives a LoadTableResult, which the caller drops. Signs in again if the token has expired. */
needle_status needle__ice_rest_load(needle__ice_rest *rest, const needle__control *control, json_t **out,
                                    needle_error *err);

/* A setting of the table that `result` describes or, failing that, of the catalog. `result` may be NULL. */
const char *needle__ice_rest_setting(const needle__ice_rest *rest, const json_t *result, const char *name);

#endif

/* Remote signing: a REST catalog that hands out no keys signs each request to S3 instead. */
#ifndef NEEDLE_SOURCE_ICEBERG_SIGNER_H
#define NEEDLE_SOURCE_ICEBERG_SIGNER_H

#include "source/iceberg/rest_client.h"
#include "store/http.h"

/* Whether the catalog wants to sign the requests for the table that `result`, a LoadTableResult, describes.
 */
bool needle__ice_signs_remotely(const needle__ice_rest *rest, const json_t *result);

/* Does what `sign` of a needle__grant_issuer does. Any thread may call it. */
needle_status needle__ice_sign(needle__ice_rest *rest, const json_t *result,
                               const needle__unsigned_request *request, needle__buf *url,
                               needle__buf *headers, const needle__control *control, needle_error *err);

#endif

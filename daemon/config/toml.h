/* Parsing TOML into JSON. Each value becomes a node, {"line": N, "value": V}, in which the members of a table
 * and the items of an array are nodes too. A date or time becomes null. */
#ifndef NEEDLE_DAEMON_CONFIG_TOML_H
#define NEEDLE_DAEMON_CONFIG_TOML_H

#include <jansson.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the root node. After a failure it returns NULL, and sets `line` and `text` of `problem`. */
json_t *toml_to_json(const char *text, size_t size, json_error_t *problem);

#ifdef __cplusplus
}
#endif
#endif

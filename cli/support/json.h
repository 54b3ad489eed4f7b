/* Reading the library's reports. cJSON gives the structure, but it would round integers to doubles and end
 * strings at a NUL, so each number and string of the tree also keeps its exact text. */
#ifndef NEEDLE_CLI_SUPPORT_JSON_H
#define NEEDLE_CLI_SUPPORT_JSON_H

#include <cJSON.h>

#include <needle/core.h>

/* Parses a report. Returns NULL if memory ran out. The caller releases the tree with cJSON_Delete(). */
cJSON *cli_json_parse(const char *report);

/* Returns an object's member, or NULL if there is no such member. `object` may be NULL. */
const cJSON *cli_json_member(const cJSON *object, const char *name);

/* Returns a string's text, a number's digits, "true" or "false". The result is empty for any other value, and
 * for NULL. It ends in a NUL, and lives as long as the tree. */
needle_text cli_json_text(const cJSON *item);

/* Returns a member that is a whole number, or 0 if it is missing. */
uint64_t cli_json_count(const cJSON *object, const char *name);

#endif

/* The text of a cursor, which is base64url of:
 *
 *     version (1 byte) | fingerprint (u64) | offset | hashed columns | their digest (u32) | runs | checksum
 *
 * Numbers are varints unless a size is given, and the checksum is the low 32 bits of XXH3. A run is a kind of
 * position (1 byte), and then for the start or the end a number of keys, and otherwise one key's position. */
#ifndef NEEDLE_QUERY_CURSOR_CURSOR_FORMAT_H
#define NEEDLE_QUERY_CURSOR_CURSOR_FORMAT_H

#include "base/arena.h"
#include "base/buf.h"
#include "query/cursor/position.h"

/* Appends the text of a cursor for `count` keys. */
void needle__cursor_encode(const needle__paging *paging, const needle__position *const *positions,
                           size_t count, needle__buf *out);

/* Reads a cursor whose fingerprint must be that of `paging`, and fills the other members that a cursor holds.
 * The `count` positions live in `arena`. */
needle_status needle__cursor_decode(const char *text, needle__paging *paging, needle__arena *arena,
                                    needle__position **positions, size_t count, needle_error *err);

#endif

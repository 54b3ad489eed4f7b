/* How lookups learn that an index has a follower, and ask it to poll.
 *
 * A follower of a local index holds a shared lock on the file ".follower", which ends with its process, and
 * watches that file's time. A follower of a remote index renews an object of that name, which says until when
 * to count on it. Only lookups of its own process can wake such a follower. */
#ifndef NEEDLE_INDEX_READ_PRESENCE_H
#define NEEDLE_INDEX_READ_PRESENCE_H

#include "index/format/root.h"

/* A follower's side. It starts as NEEDLE__ABSENT. */
typedef struct {
    int fd;              /* the locked file, or -1 */
    uint64_t renewed_ns; /* when the object was last written; 0: never */
    uint64_t asks;       /* stands for the requests that the follower has seen */
} needle__presence;

#define NEEDLE__ABSENT ((needle__presence){.fd = -1})

/* Call this often while the index exists; it rarely does anything. A failure is ignored, since it only makes
 * lookups give up sooner. */
void needle__presence_announce(needle__presence *presence, const needle__index_root *index_root,
                               const needle__control *control);
void needle__presence_withdraw(needle__presence *presence);

/* Whether a lookup has asked for a poll since the last call. */
bool needle__presence_was_asked(needle__presence *presence, const needle__index_root *index_root);

/* Asks the index's followers to poll, and says whether there is any. */
bool needle__presence_ask(const needle__index_root *index_root, const needle__control *control);

#endif

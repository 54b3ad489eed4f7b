/* A tournament tree of losers, which finds the first of several sorted inputs with one comparison for each
 * level of the tree.
 *
 * tree[0] is the winner, and each other node holds the input that lost there. Input i is the leaf at
 * position count + i. An input that has ended must sort after all others. The functions are always
 * inlined, so that the comparison is inlined too. */
#ifndef NEEDLE_SORT_TOURNAMENT_H
#define NEEDLE_SORT_TOURNAMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef bool (*needle__before_fn)(const void *inputs, uint32_t a, uint32_t b);

/* `tree` has room for 2 * `count` numbers, and `count` is at least 1. */
__attribute__((always_inline)) static inline void
needle__tournament_start(uint32_t *tree, size_t count, needle__before_fn before, const void *inputs)
{
    for (size_t i = 0; i < count; i++)
        tree[count + i] = (uint32_t)i;
    for (size_t node = count - 1; node > 0; node--)
        tree[node] = tree[2 * node + before(inputs, tree[2 * node + 1], tree[2 * node])];
    tree[0] = tree[1];
    /* So far the nodes hold winners. */
    for (size_t node = 1; node < count; node++)
        tree[node] ^= tree[2 * node] ^ tree[2 * node + 1];
}

/* Call this after the winner has moved on. */
__attribute__((always_inline)) static inline void
needle__tournament_replay(uint32_t *tree, size_t count, needle__before_fn before, const void *inputs)
{
    uint32_t winner = tree[0];
    for (size_t node = (count + winner) / 2; node > 0; node /= 2) {
        /* No branch, which would be mispredicted half of the time. */
        uint32_t swap = (tree[node] ^ winner) & (0U - before(inputs, tree[node], winner));
        tree[node] ^= swap;
        winner ^= swap;
    }
    tree[0] = winner;
}

/* Whether the winner, which may have moved on, still precedes every other input. */
__attribute__((always_inline)) static inline bool
needle__tournament_holds(const uint32_t *tree, size_t count, needle__before_fn before, const void *inputs)
{
    size_t node = (count + tree[0]) / 2;
    while (node > 0 && !before(inputs, tree[node], tree[0]))
        node /= 2;
    return node == 0;
}

#endif

#include "parquet/page/snappy.h"

enum { LITERAL = 0, COPY_1 = 1, COPY_2 = 2, COPY_4 = 3, LONGEST_SHORT_LITERAL = 60 };

/* For each tag: its length, and the high bits of a COPY_1 offset. The rare tags get a length that sends them
 * down the careful path. */
#define RARE 0xffffffU
#define IF_KIND(t, kind, length) (((t)&3) == (kind) ? (length) : 0)
#define SHORT_LENGTH(t)                                                             \
    (IF_KIND(t, LITERAL, ((t) >> 2) + 1) + IF_KIND(t, COPY_1, ((t) >> 2 & 7) + 4) + \
     IF_KIND(t, COPY_2, ((t) >> 2) + 1))
#define IS_RARE(t) (((t)&3) == COPY_4 || (((t)&3) == LITERAL && (t) >> 2 >= LONGEST_SHORT_LITERAL))
#define ENTRY(t) (IS_RARE(t) ? RARE : SHORT_LENGTH(t))
#define HIGH(t) (((t)&3) == COPY_1 ? (t) >> 5 << 8 : 0)
#define X4(f, t) f(t), f((t) + 1), f((t) + 2), f((t) + 3)
#define X16(f, t) X4(f, t), X4(f, (t) + 4), X4(f, (t) + 8), X4(f, (t) + 12)
#define X64(f, t) X16(f, t), X16(f, (t) + 16), X16(f, (t) + 32), X16(f, (t) + 48)
#define X256(f) X64(f, 0U), X64(f, 64U), X64(f, 128U), X64(f, 192U)

static const uint32_t lengths[256] = {X256(ENTRY)};
static const uint16_t high_offsets[256] = {X256(HIGH)};

/* Loads before it stores, so the ranges may overlap. */
static inline void move32(uint8_t *to, const uint8_t *from)
{
    uint8_t held[32];
    memcpy(held, from, sizeof held);
    memcpy(to, held, sizeof held);
}

/* Decodes any one element, with every check. */
static bool step(needle__snappy *s)
{
    needle__bytes in = {s->in, (size_t)(s->in_end - s->in)};
    size_t room = (size_t)(s->out_end - s->out), length = 0, offset = 0;
    uint8_t tag;
    if (!needle__bytes_copy(&in, &tag, 1))
        return false;

    if ((tag & 3) == LITERAL) {
        if (tag >> 2 < LONGEST_SHORT_LITERAL)
            length = tag >> 2;
        else if (!needle__bytes_copy(&in, &length, (size_t)(tag >> 2) - LONGEST_SHORT_LITERAL + 1))
            return false;
        if (++length > room || !needle__bytes_copy(&in, s->out, length))
            return false;
    } else {
        if (!needle__bytes_copy(&in, &offset, (tag & 3) == COPY_4 ? 4 : tag & 3))
            return false;
        offset += high_offsets[tag];
        length = (tag & 3) == COPY_4 ? (size_t)(tag >> 2) + 1 : lengths[tag];
        if (offset == 0 || offset > (size_t)(s->out - s->base) || length > room)
            return false;
        /* A copy that overlaps itself repeats a pattern, and each pass doubles what can be moved at once. */
        const uint8_t *from = s->out - offset;
        for (size_t done = 0; done < length; done += offset + done) {
            move32(s->out + done, from);
            if (offset + done > 32 && length - done > 32)
                move32(s->out + done + 32, from + 32);
        }
    }
    s->in = in.next;
    s->out += length;
    return true;
}

/* Decodes common elements far from either end, with no branch on their kind. */
static inline void sprint(needle__snappy *s, const uint8_t *until)
{
    enum { REACH = 64 }; /* of any common element, in either buffer */
    if (s->in_end - s->in <= REACH || s->out_end - s->out <= REACH)
        return;
    const uint8_t *in = s->in, *in_limit = s->in_end - REACH, *base = s->base;
    const uint8_t *out_limit = until < s->out_end - REACH ? until : s->out_end - REACH;
    uint8_t *out = s->out;

    size_t tag = *in;
    while (in < in_limit && out < out_limit) {
        size_t kind = tag & 3, length = lengths[tag];
        size_t offset = (needle__load32(in + 1) & ((1U << (kind * 8)) - 1)) + high_offsets[tag];
        uintptr_t is_copy = 0 - (uintptr_t)(kind != LITERAL);
        if (__builtin_expect((length > (offset | (~is_copy & REACH))) | (offset > (size_t)(out - base)) |
                                 (length > REACH),
                             0))
            break;
        const uint8_t *from = kind == LITERAL ? in + 1 : out - offset;
        size_t skip = ((tag >> 2) + 1) & ~is_copy;
        in += skip + kind + 1;
        tag = *in;
        move32(out, from);
        if (length > 32)
            move32(out + 32, from + 32);
        out += length;
    }
    s->in = in;
    s->out = out;
}

bool needle__snappy_decode(needle__snappy *s, const uint8_t *until)
{
    for (;;) {
        sprint(s, until);
        if (s->out >= until)
            return true;
        if (!step(s))
            return false;
    }
}

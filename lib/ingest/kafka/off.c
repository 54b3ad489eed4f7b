/* The public functions of a Kafka consumer in a build without NEEDLE_WITH_KAFKA, where no consumer opens. */
#include <needle/kafka.h>

#include "base/error.h"

static needle_status left_out(needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "this libneedle was built without NEEDLE_WITH_KAFKA");
}

needle_status needle_consumer_open(needle_lake *lake, const needle_consumer_options *opts,
                                   needle_consumer **out, needle_error *err)
{
    (void)lake;
    (void)opts;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    return left_out(err);
}

void needle_consumer_close(needle_consumer *consumer)
{
    (void)consumer;
}

needle_status needle_consumer_run(needle_consumer *consumer, const needle_hooks *hooks, needle_error *err)
{
    (void)consumer;
    (void)hooks;
    return left_out(err);
}

needle_status needle_consumer_stats(needle_consumer *consumer, char **report, needle_error *err)
{
    (void)consumer;
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    return left_out(err);
}

#include "advise/costs.h"

#include <math.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"

#define PRICES_DATE "2027-01"
#define LARGEST_FIGURE 1e9 /* of a rate or a price */

enum { MONTH_SECONDS = 30 * 24 * 3600, GB = 1 << 30, MILLION = 1000000 };

static const char *const names[] = {"as-is", "included", "prepared", "key-value"};

static needle_status settle(double *figure, double usual, const char *name, needle_error *err)
{
    if (*figure == 0)
        *figure = usual;
    else if (*figure == -1)
        *figure = 0;
    else if (!(*figure > 0 && *figure <= LARGEST_FIGURE))
        return needle__fail(err, NEEDLE_EINVAL, "the %s must be a number from 0 to a billion, not %g", name,
                            *figure);
    return NEEDLE_OK;
}

needle_status needle__prices_load(const needle_advise_options *given, needle_advise_options *out,
                                  needle_error *err)
{
    NEEDLE__TRY(NEEDLE__OPTIONS(out, given, err));
    NEEDLE__TRY(settle(&out->rate, 100, "rate", err));
    NEEDLE__TRY(settle(&out->get_price, 0.40, "price of GETs", err));
    NEEDLE__TRY(settle(&out->storage_price, 0.023, "price of storage", err));
    NEEDLE__TRY(settle(&out->kv_read_price, 0.125, "price of key-value reads", err));
    return settle(&out->kv_storage_price, 0.25, "price of key-value storage", err);
}

void needle__costs_number(needle__buf *out, const char *name, double value, int digits)
{
    double unit = pow(10, digits), units = round(value * unit), fraction = fmod(units, unit);
    needle__json_next(out, name);
    needle__buf_printf(out, "%.0f", (units - fraction) / unit);
    if (digits > 0)
        needle__buf_printf(out, ".%0*.0f", digits, fraction);
}

static double request_cost(const needle__choice *choices, needle__choice_kind kind,
                           const needle_advise_options *prices)
{
    double price = kind == NEEDLE__CHOICE_KEY_VALUE ? prices->kv_read_price : prices->get_price;
    return choices[kind].requests * prices->rate * MONTH_SECONDS / MILLION * price;
}

static double storage_cost(const needle__choice *choices, needle__choice_kind kind,
                           const needle_advise_options *prices)
{
    double price = kind == NEEDLE__CHOICE_KEY_VALUE ? prices->kv_storage_price : prices->storage_price;
    return choices[kind].storage_bytes / GB * price;
}

static double monthly_cost(const needle__choice *choices, needle__choice_kind kind,
                           const needle_advise_options *prices)
{
    return request_cost(choices, kind, prices) + storage_cost(choices, kind, prices);
}

static void write_command(needle__choice *choice, needle__buf *out)
{
    needle__json_text(out, "command", needle__buf_string(&choice->command));
    out->failed |= choice->command.failed;
}

static void write_choice(needle__choice *choices, needle__choice_kind kind,
                         const needle_advise_options *prices, needle__buf *out)
{
    needle__choice *choice = &choices[kind];
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "choice", names[kind]);
    if (choice->unavailable) {
        needle__json_text(out, "unavailable", choice->unavailable);
    } else {
        needle__costs_number(out, "requests", choice->requests, 3);
        needle__costs_number(out, "bytes", choice->bytes, 0);
        needle__costs_number(out, "extra_storage_bytes", choice->storage_bytes, 0);
        needle__costs_number(out, "request_cost", request_cost(choices, kind, prices), 4);
        needle__costs_number(out, "storage_cost", storage_cost(choices, kind, prices), 4);
        needle__costs_number(out, "monthly_cost", monthly_cost(choices, kind, prices), 4);
        if (kind != NEEDLE__CHOICE_KEY_VALUE)
            write_command(choice, out);
    }
    needle__json_close(out, '}');
}

static void write_prices(const needle_advise_options *prices, needle__buf *out)
{
    needle__costs_number(out, "rate", prices->rate, 6);
    needle__json_open(out, "prices", '{');
    needle__costs_number(out, "get_price", prices->get_price, 6);
    needle__costs_number(out, "storage_price", prices->storage_price, 6);
    needle__costs_number(out, "kv_read_price", prices->kv_read_price, 6);
    needle__costs_number(out, "kv_storage_price", prices->kv_storage_price, 6);
    needle__json_text(out, "defaults_as_of", PRICES_DATE);
    needle__json_close(out, '}');
}

void needle__costs_report(needle__choice *choices, const needle_advise_options *prices, needle__buf *out)
{
    const double worthwhile = 0.95; /* a smaller saving is within the error of the forecast */
    needle__choice_kind best = NEEDLE__CHOICE_AS_IS;
    double least = monthly_cost(choices, best, prices) * worthwhile;
    write_prices(prices, out);
    needle__json_open(out, "choices", '[');
    for (needle__choice_kind kind = 0; kind < NEEDLE__CHOICE_COUNT; kind++) {
        write_choice(choices, kind, prices, out);
        double cost = monthly_cost(choices, kind, prices);
        if (kind != NEEDLE__CHOICE_KEY_VALUE && !choices[kind].unavailable && cost < least) {
            best = kind;
            least = cost;
        }
    }
    needle__json_close(out, ']');
    needle__json_text(out, "recommended", names[best]);
    write_command(&choices[best], out);
    needle__json_bool(out, "key_value_is_cheaper",
                      !choices[NEEDLE__CHOICE_KEY_VALUE].unavailable &&
                          monthly_cost(choices, NEEDLE__CHOICE_KEY_VALUE, prices) <
                              monthly_cost(choices, best, prices));
}

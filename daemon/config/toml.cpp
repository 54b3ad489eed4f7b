#include "config/toml.h"

#include <cstdio>
#include <memory>
#include <new>

#include <toml++/toml.h>

namespace
{

using owned_json = std::unique_ptr<json_t, decltype(&json_decref)>;

owned_json own(json_t *value)
{
    if (value == nullptr)
        throw std::bad_alloc();
    return {value, json_decref};
}

void check(int outcome)
{
    if (outcome != 0)
        throw std::bad_alloc();
}

owned_json convert(const toml::node &node);

// The parser bounds the depth.
owned_json convert_value(const toml::node &node) // NOLINT(misc-no-recursion)
{
    if (const auto *table = node.as_table()) {
        owned_json members = own(json_object());
        for (const auto &[key, member] : *table)
            check(json_object_setn_new(members.get(), key.data(), key.length(), convert(member).release()));
        return members;
    }
    if (const auto *array = node.as_array()) {
        owned_json items = own(json_array());
        for (const auto &item : *array)
            check(json_array_append_new(items.get(), convert(item).release()));
        return items;
    }
    if (const auto *text = node.as_string())
        return own(json_stringn(text->get().data(), text->get().size()));
    if (const auto *integer = node.as_integer())
        return own(json_integer(integer->get()));
    if (const auto *flag = node.as_boolean())
        return own(json_boolean(flag->get()));
    const auto *real = node.as_floating_point();
    json_t *finite = real != nullptr ? json_real(real->get()) : nullptr;
    return own(finite != nullptr ? finite : json_null());
}

owned_json convert(const toml::node &node) // NOLINT(misc-no-recursion)
{
    const int line = static_cast<int>(node.source().begin.line);
    return own(json_pack("{s:i,s:o}", "line", line, "value", convert_value(node).release()));
}

} // namespace

json_t *toml_to_json(const char *text, size_t size, json_error_t *problem)
{
    try {
        return convert(toml::parse(std::string_view(text, size))).release();
    } catch (const toml::parse_error &error) {
        problem->line = static_cast<int>(error.source().begin.line);
        std::snprintf(problem->text, sizeof problem->text, "%s", error.what());
    } catch (const std::exception &error) {
        problem->line = 1;
        std::snprintf(problem->text, sizeof problem->text, "%s", error.what());
    }
    return nullptr;
}

#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

// Names in keys and in schemas differ in case, number and punctuation. These compare them anyway.
namespace lockstep::first_run {

/// "orderItems:by_id" gives order, items, by and id.
std::vector<std::string> words_of(std::string_view text);

/// The same for "order_item", "OrderItems" and "order-items".
std::string stem_of(std::string_view name);

/// The stems of the last few words of `text`, of the most words first.
std::vector<std::string> closing_stems(std::string_view text);

/// The stems of all runs of a few words in `text`: those that end last first, then the longest.
std::vector<std::string> stems_in(std::string_view text);

using Stems = std::set<std::string, std::less<>>;

}  // namespace lockstep::first_run

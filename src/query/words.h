#pragma once

#include <string_view>

// What words mean to MySQL and MariaDB. Each function takes lower case.
namespace lockstep::query {

/// It cannot be a name without quotes, and so ends an expression or a table.
bool is_reserved(std::string_view word);
/// It stands for a value, as NULL and CURRENT_DATE do.
bool is_constant_word(std::string_view word);
/// It may stand among a function's arguments: a type, a unit, SEPARATOR and the like.
bool is_argument_word(std::string_view word);
/// Such a word, that is no function's name even before a parenthesis, as in DECIMAL(10, 2).
bool may_precede_parenthesis(std::string_view word);
/// It gives the type of a string that follows it after a space, as DATE and _binary do.
bool is_introducer(std::string_view word);
/// A built-in function of its arguments, the session or the clock, which reads no table.
bool is_plain_function(std::string_view word);
bool is_aggregate(std::string_view word);

}  // namespace lockstep::query

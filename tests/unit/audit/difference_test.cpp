#include "audit/difference.h"

#include <gmock/gmock.h>

namespace lockstep::audit {
namespace {

using testing::HasSubstr;
using values::Content;
using values::Format;

std::string differs(Format format, const std::string& cached, const std::string& wanted,
                    bool ordered = false) {
  return difference(format, ordered, Content{cached}, Content{wanted}).value_or("same");
}

TEST(Difference, IgnoresHowJsonIsSpelt) {
  EXPECT_EQ(differs(Format::object, R"({ "b": "\u00e9", "a": 2.5 })", R"({"a":2.50,"b":"é"})"),
            "same");
  EXPECT_EQ(differs(Format::array, R"([{"a":2},{"a":1}])", R"([{"a":1},{"a":2}])"), "same");
  EXPECT_FALSE(difference(Format::object, false, Content{"null"}, std::nullopt));
}

TEST(Difference, NamesEachPlace) {
  EXPECT_EQ(differs(Format::object, R"({"a":{"b":1},"c":1})", R"({"a":{"b":2}})"),
            "a.b: cache 1, database 2; c: cache 1, database nothing");
  EXPECT_THAT(differs(Format::array, R"([{"a":2},{"a":1}])", R"([{"a":1},{"a":2}])", true),
              HasSubstr("[0].a: cache 2, database 1"));
  EXPECT_EQ(differs(Format::text, "1.0", "1"), "cache 1.0, database 1");
  EXPECT_EQ(differs(Format::object, "\x1b", "{}"), "it is not JSON: cache \\x1b, database {}");
  EXPECT_EQ(difference(Format::hash, false, Content{.fields = {{"a", "1"}}},
                       Content{.fields = {{"a", "2"}}}),
            R"(a: cache "1", database "2")");
}

TEST(Difference, SeesDigitsThatADoubleWouldLose) {
  EXPECT_NE(
      differs(Format::object, R"({"a":12345678901234567.01})", R"({"a":12345678901234567.02})"),
      "same");
}

}  // namespace
}  // namespace lockstep::audit

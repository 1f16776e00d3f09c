# Writes page.cpp into the build folder, and again whenever a part of the page changes.
foreach(part css js html)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/page.${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY
    CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page.${part})
endforeach()
string(CONFIGURE "${html}" html @ONLY)
file(CONFIGURE OUTPUT page.cpp @ONLY CONTENT [[
#include "monitor/page/page.h"
constexpr std::string_view page_text = R"page(@html@)page";
std::string_view lockstep::monitor::status_page() { return page_text; }
]])

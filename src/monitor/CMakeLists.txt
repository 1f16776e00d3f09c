find_package(CURL REQUIRED GLOBAL)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
lockstep_library(monitor PUBLIC lockstep_cache lockstep_daemon
  PRIVATE CURL::libcurl PkgConfig::microhttpd PkgConfig::prometheus)
set_source_files_properties(monitor.cpp PROPERTIES
  COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")

include(page/embed.cmake)
target_sources(lockstep_monitor PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)

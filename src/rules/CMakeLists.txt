find_package(OpenSSL REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET GLOBAL icu-uc)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
lockstep_library(rules
  PUBLIC lockstep_row
  PRIVATE ${CCTZ_LIBRARY} OpenSSL::Crypto PkgConfig::icu PkgConfig::re2)

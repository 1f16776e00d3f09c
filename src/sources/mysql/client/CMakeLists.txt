pkg_check_modules(libmariadb REQUIRED IMPORTED_TARGET libmariadb)
lockstep_library(mysql PUBLIC lockstep_base lockstep_binlog PRIVATE PkgConfig::libmariadb)

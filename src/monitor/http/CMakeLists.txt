pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd)
lockstep_library(http PUBLIC lockstep_base PRIVATE CURL::libcurl PkgConfig::microhttpd)

pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
lockstep_library(binlog PUBLIC lockstep_row PRIVATE PkgConfig::deflate PkgConfig::zstd)

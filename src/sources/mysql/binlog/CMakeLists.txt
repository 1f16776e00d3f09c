pkg_check_modules(deflate REQUIRED IMPORTED_TARGET GLOBAL libdeflate)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
lockstep_library(binlog PUBLIC lockstep_base PRIVATE PkgConfig::deflate PkgConfig::zstd)

pkg_check_modules(deflate REQUIRED IMPORTED_TARGET GLOBAL libdeflate)
lockstep_library(row PUBLIC lockstep_base PRIVATE PkgConfig::deflate)

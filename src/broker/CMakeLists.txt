# The program speaks to both brokers. An application needs only the client of the one it links.
if(LOCKSTEP_DAEMON)
  set(required REQUIRED)
endif()

pkg_check_modules(rdkafka ${required} IMPORTED_TARGET GLOBAL rdkafka>=2.0)
if(rdkafka_FOUND)
  file(GLOB sources CONFIGURE_DEPENDS kafka/*.cpp)
  lockstep_library(broker_kafka SOURCES ${sources} PUBLIC lockstep_base PkgConfig::rdkafka)
endif()

pkg_check_modules(rabbitmq ${required} IMPORTED_TARGET GLOBAL librabbitmq>=0.11)
if(rabbitmq_FOUND)
  find_package(OpenSSL REQUIRED GLOBAL)
  lockstep_library(broker_rabbitmq SOURCES rabbitmq/connection.cpp
    PUBLIC lockstep_base PkgConfig::rabbitmq PRIVATE OpenSSL::SSL)
endif()

find_package(SQLite3 REQUIRED GLOBAL)
file(GLOB sources CONFIGURE_DEPENDS *.cpp sqlite/*.cpp broker/*.cpp)
lockstep_library(queue SOURCES ${sources} PUBLIC lockstep_base lockstep_redis PRIVATE SQLite::SQLite3)

foreach(broker kafka rabbitmq)
  if(TARGET lockstep_broker_${broker})
    file(GLOB sources CONFIGURE_DEPENDS ${broker}/*.cpp)
    lockstep_library(${broker} SOURCES ${sources}
      PUBLIC lockstep_queue PRIVATE lockstep_broker_${broker})
  endif()
endforeach()

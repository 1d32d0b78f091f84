psched_library(psched_gpu_drivers USES psched_protocol ${CMAKE_DL_LIBS})
psched_program(psched_gpus SOURCES main.cpp USES psched_gpu_drivers)

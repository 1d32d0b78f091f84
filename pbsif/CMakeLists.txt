find_package(pugixml 1.11 REQUIRED)

# Three targets, so that the daemon links no XML parser.
psched_library(psched_job_table SOURCES job_table.cpp job_table_file.cpp resources.cpp
               USES psched_limits psched_gang)
psched_library(psched_probe SOURCES fit.cpp USES psched_job_table)
psched_library(psched_basil SOURCES basil.cpp basil_inventory.cpp basil_xml.cpp USES psched_gang)
target_link_libraries(psched_basil PRIVATE pugixml::pugixml)

install(FILES hooks/psched_hook.py DESTINATION ${CMAKE_INSTALL_DATADIR}/psched/pbs)
install(PROGRAMS hooks/setup hooks/checkpoint_action
        DESTINATION ${CMAKE_INSTALL_DATADIR}/psched/pbs)

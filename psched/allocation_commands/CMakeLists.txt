psched_program(psched_job SOURCES job_main.cpp job_changes.cpp job_checkpoints.cpp job_reports.cpp
               USES psched_allocations psched_client psched_cli)
psched_program(apbasil SOURCES apbasil_main.cpp USES psched_basil psched_allocations psched_client psched_cli)
psched_program(psched_fit SOURCES fit_main.cpp USES psched_probe psched_client psched_cli)

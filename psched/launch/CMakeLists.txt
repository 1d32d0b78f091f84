# Each file that aprun links compiles fmt in, so its libraries are one file each.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

psched_subfolders()

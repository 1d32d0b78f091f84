psched_subfolders()

"""One planner for each kernel in `shaders/`, in a folder for each family."""

"""The operators that follow the rules of the Arm Compute Library."""

"""The labs of the course, one a file. A kernel that was never measured lies beside its lab, as a .cu file."""

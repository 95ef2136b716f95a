"""What goes wrong in a whole program: between its calls, in its host code, and in what it gives its kernels.

Faults and crashes are always explained. The rest is looked for only when the program is checked.
"""

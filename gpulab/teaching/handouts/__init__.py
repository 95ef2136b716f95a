"""Makes the students' copy of a lesson. `regions` and `withholding` edit text; `lesson_copy` applies them to a notebook
and the files that it needs; `handout` runs the copy, and writes it only if no answer is found in it.
"""

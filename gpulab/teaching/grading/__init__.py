"""Grades a class: `roster` finds the students, `submissions` collects their answers, `candidates` picks the one that
counts, `grader` has the `judge` check it, and `gradebook` stores the results.
"""

"""The course's predictions and exercises: one module a lesson, so that no answer can be read in a lesson's cells."""

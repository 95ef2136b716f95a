"""Tests an exercise by its wrong answers: small changes to its solution, none of which should pass."""

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "gpu"
# The answer is CUDA, so what stands in for it must be a CUDA comment.
c.ClearSolutions.code_stub = {"python": "// YOUR CODE HERE"}
c.ExecutePreprocessor.timeout = 120

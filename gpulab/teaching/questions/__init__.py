"""The kinds of question and exercise, and the forms that ask them."""

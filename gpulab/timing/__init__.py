"""How long a launch takes. This stage computes no values."""

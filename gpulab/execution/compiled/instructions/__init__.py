"""The C for each instruction. Operands have the types that the interpreter's row of the same name asks for."""

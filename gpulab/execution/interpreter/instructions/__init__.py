"""What each PTX instruction does, as tables. A row takes an instruction's form and returns an operation on lanes."""

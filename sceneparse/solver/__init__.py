"""The cell graph as a binary quadratic program, solved exactly."""

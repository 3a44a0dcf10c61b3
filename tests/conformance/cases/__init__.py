"""The conformance cases, one module for each family of operators."""

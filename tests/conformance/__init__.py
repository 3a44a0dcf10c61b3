"""One-operator models, compared with LiteRT. harness.py says how to add cases."""

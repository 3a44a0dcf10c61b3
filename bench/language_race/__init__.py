"""Keel beside llama.cpp and LiteRT-LM, on one language model."""

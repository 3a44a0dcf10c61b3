"""Runs in the peers' environment: llama_quantize.py SOURCE TARGET TYPE"""

import os
import sys

import llama_cpp

if __name__ == "__main__":
    source, target, kind = sys.argv[1:]
    parameters = llama_cpp.llama_model_quantize_default_params()
    parameters.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    sys.exit(llama_cpp.llama_model_quantize(os.fsencode(source), os.fsencode(target), parameters))

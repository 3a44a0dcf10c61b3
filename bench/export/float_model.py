"""What every exporter starts from: a PyTorch module and one realistic call of it."""

from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


@dataclass(frozen=True)
class FloatModel:
    module: torch.nn.Module
    inputs: tuple[torch.Tensor, ...]
    source: str
    note: str = ""

    def run(self) -> tuple[torch.Tensor, ...]:
        with torch.no_grad():
            result = self.module(*self.inputs)
        return result if isinstance(result, tuple) else (result,)

    def flops(self) -> int:
        """Counts matrix products and convolutions, a multiply-add as 2."""
        # The counter has no formula for the CPU's fused attention, so spell that out.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            self.run()
        return int(counter.get_total_flops())

"""Several networks as one."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Ensemble(nn.ModuleList):
    """For prediction: the logits of the members' mean probabilities."""

    def forward(self, image: Tensor) -> Tensor:
        logs = []
        for member in self:
            outputs = member(image)
            logits = (outputs if isinstance(outputs, Tensor) else outputs[0]).float()
            logs.append(functional.log_softmax(torch.cat([torch.zeros_like(logits[:, :1]), logits], 1), 1))
        total = torch.stack(logs).logsumexp(0)
        return total[:, 1:] - total[:, :1]

"""Print |Wx|² and its gradient, 2(Wx)xᵀ, for a small W and x. Usage: gradient.py DEVICE"""

import sys

import torch

device = sys.argv[1]
weights = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=device, requires_grad=True)
x = torch.tensor([[1.0], [2.0]], device=device)
loss = (weights @ x).pow(2).sum()
loss.backward()
print(loss.item(), *weights.grad.flatten().tolist())

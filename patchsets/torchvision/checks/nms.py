"""Print the boxes that non-maximum suppression keeps, best first. Usage: nms.py DEVICE"""

import sys

import torch
from torchvision.ops import nms

# Box 0 shares 90% of the better box 1, and must go. Box 2 shares 30% of it, and must stay.
boxes = [[0, 0, 10, 9], [0, 0, 10, 10], [0, 7, 10, 10], [20, 20, 30, 30]]
scores = [0.8, 0.9, 0.6, 0.7]

device = sys.argv[1]
kept = nms(
    torch.tensor(boxes, dtype=torch.float32, device=device),
    torch.tensor(scores, device=device),
    iou_threshold=0.5,
)
print(*kept.tolist())

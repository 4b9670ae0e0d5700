"""Print, channel by channel, the two pixels of a PNG that Pillow wrote and torchvision decoded."""

import io

import torch
from PIL import Image
from torchvision.io.image import decode_png

file = io.BytesIO()
Image.frombytes("RGB", (2, 1), bytes([1, 2, 3, 4, 5, 250])).save(file, "PNG")
pixels = decode_png(torch.tensor(list(file.getvalue()), dtype=torch.uint8))
print(*pixels.flatten().tolist())

"""Print the square of a small matrix. Usage: matmul.py CPU|GPU"""

import sys

import tensorflow as tf

tf.config.set_soft_device_placement(False)  # Or a missing GPU would silently become the CPU.
with tf.device(f"/{sys.argv[1]}:0"):
    matrix = tf.constant([[1.0, 2.0], [3.0, 4.0]])
    print(*tf.matmul(matrix, matrix).numpy().flatten())

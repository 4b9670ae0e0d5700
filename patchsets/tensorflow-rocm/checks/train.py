"""Time a few training steps of a small convolutional network.

Usage: train.py CPU|GPU float32|float16 [LEARNING_RATE]

A broken kernel can be fast, so there is a speed only if every loss is finite and the loss falls.
"""

import math
import sys
import time

import tensorflow as tf

BATCH, CLASSES, STEPS = 32, 10, 20


def step(images, labels, weights, rate):
    with tf.GradientTape() as tape:
        first, second, dense = (tf.cast(weight, images.dtype) for weight in weights)
        features = tf.nn.relu(tf.nn.conv2d(images, first, 2, "SAME"))
        features = tf.nn.relu(tf.nn.conv2d(features, second, 2, "SAME"))
        logits = tf.cast(tf.reshape(features, (BATCH, -1)) @ dense, tf.float32)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        weight.assign_sub(rate * gradient)
    return float(loss)


def main(device, dtype, rate="0.01"):
    if not tf.config.list_physical_devices(device):
        sys.exit(f"error: TensorFlow sees no {device}")
    tf.random.set_seed(0)
    with tf.device(f"/{device}:0"):
        images = tf.cast(tf.random.normal((BATCH, 32, 32, 3)), dtype)
        labels = tf.range(BATCH) % CLASSES
        shapes = [(3, 3, 3, 32), (3, 3, 32, 64), (8 * 8 * 64, CLASSES)]
        weights = [tf.Variable(tf.random.normal(shape, stddev=0.05)) for shape in shapes]
        losses = [step(images, labels, weights, float(rate))]  # It also compiles the kernels.
        start = time.perf_counter()
        losses += [step(images, labels, weights, float(rate)) for _ in range(STEPS)]
        seconds = time.perf_counter() - start
    if not all(map(math.isfinite, losses)) or losses[-1] >= losses[0]:
        sys.exit(f"error: the loss went from {losses[0]:.3f} to {losses[-1]:.3f}")
    print(f"{BATCH * STEPS / seconds:.0f} images a second; loss {losses[-1]:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

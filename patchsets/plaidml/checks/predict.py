"""Print the two class probabilities of a small convolutional network with known weights."""

import keras
import numpy as np
from keras.layers import Conv2D, Dense, GlobalAveragePooling2D

model = keras.Sequential(
    [
        Conv2D(1, 3, activation="relu", use_bias=False, input_shape=(4, 4, 1)),
        GlobalAveragePooling2D(),
        Dense(2, activation="softmax", use_bias=False),
    ]
)
# On an image of ones each window sums to 9, so the logits are 0 and ln 3: odds of 1 to 3.
model.set_weights([np.ones((3, 3, 1, 1)), np.array([[0, np.log(3) / 9]])])
print(*model.predict(np.ones((1, 4, 4, 1)))[0])

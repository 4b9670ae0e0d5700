"""Learn y = 2x + 1, and print f(3) from the saved model and from its saved weights.

On the way it passes through the code that each of the patches mends.
"""

import keras
import numpy as np
from keras.preprocessing.image import img_to_array


def line():
    return keras.Sequential([keras.layers.Dense(1, input_shape=(1,))])


x = img_to_array(np.array([[-1, 1]])).reshape(2, 1)
model = line()
model.compile(keras.optimizers.SGD(lr=0.25), "mse")
model.fit(x, 2 * x + 1, epochs=30, verbose=0, callbacks=[keras.callbacks.EarlyStopping("loss")])
model.save("model.h5")
model.save_weights("weights.h5")

from_weights = line()
from_weights.load_weights("weights.h5")
from_model = keras.models.load_model("model.h5")
print(*(loaded.predict(np.array([[3.0]])).item() for loaded in (from_model, from_weights)))

"""Print the device that PlaidML takes for a user who never ran plaidml-setup."""

import plaidml

plaidml.settings._setup_for_test()  # Forgets what the environment and ~/.plaidml said.
(device,) = plaidml.devices(plaidml.Context())
print(device)

"""PyTorch's OpInfo database, held to eager on every backend. `make opinfo` runs all of it."""

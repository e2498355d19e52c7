"""The families of network. Each has its member, its fitting, its kinds and its ONNX form."""

"""All that needs PyTorch: tensors for kernels, impl=torch, and the backend torch."""

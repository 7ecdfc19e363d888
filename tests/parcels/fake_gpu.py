"""A GPU that computes nothing: torch's fake tensors have a shape, a type and a device only.

They refuse to mix devices, and to give values, so work that waits for the GPU fails too.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


class Operations(TorchDispatchMode):
    """Records the names of torch's operations, and refuses float64, which Apple's GPU lacks."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.names.append(operation.__name__)
            assert result.dtype != torch.float64, operation
        return result


class _WithoutApplesDriver(TorchFunctionMode):
    """Some functions ask for the driver even with fake tensors. They go by way of a fake CUDA."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        try:
            return function(*args, **(kwargs or {}))
        except RuntimeError as error:
            if not str(error).endswith(("support for mps devices", "was provided mps")):
                raise
        args, kwargs = _moved((args, kwargs or {}), "mps", "cuda:0")
        return _moved(function(*args, **kwargs), "cuda", "mps:0")


@contextmanager
def fake_gpu():
    """Within it, tensors and networks can be moved to any device. It gives the `Operations`."""
    with (
        mock.patch.object(torch.nn.Module, "to", _replace_weights),
        mock.patch.object(torch.cuda, "is_bf16_supported", return_value=True),
        mock.patch.object(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False),
        FakeTensorMode(allow_non_fake_inputs=True),
        _WithoutApplesDriver(),
        Operations() as operations,
    ):
        yield operations


def _replace_weights(network, target):
    """`Module.to` changes tensors in place, which fake ones do not allow."""
    for module in network.modules():
        for tensors in (module._parameters, module._buffers):
            for name, tensor in tensors.items():
                if tensor is not None:
                    tensors[name] = tensor.detach().to(target)
    return network


def _moved(tensors, source, target):
    def move(tensor):
        return tensor.to(target) if tensor.device.type == source else tensor

    return tree_map_only(torch.Tensor, move, tensors)

"""A CPU that behaves like a GPU where that can make code fail, so that the GPU's paths are tested without one."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from kenmei_models.encoder import device, frozen, graphs

CUDA = torch.device("cuda")
MAY_MIX = {"copy_", "to", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type"}


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def is_cuda(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class PretendGpu(TorchFunctionMode):
    """Notes where each tensor would be, and refuses what CUDA refuses: mixing devices, and NumPy's view of one."""

    def __torch_function__(self, function, _, args=(), kwargs=None):
        name, given = function.__name__, tree_leaves((args, kwargs))
        tensors = [one for one in given if isinstance(one, torch.Tensor)]
        there, asked = any(map(is_there, tensors)), any(map(is_cuda, given))
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs or {})
        if there and function == torch.Tensor.device.__get__:
            return CUDA
        if there and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU cannot become an array.")
        if there and name == "cpu":
            return args[0].clone()
        if name in ("__getitem__", "__setitem__") and there and not is_there(args[0]):
            raise RuntimeError("A tensor on the CPU cannot be indexed from the GPU.")
        if there and name not in MAY_MIX and not all(is_there(one) or not one.dim() for one in tensors):
            raise RuntimeError(f"{name} got tensors on two devices.")
        args, kwargs = tree_map(lambda one: "cpu" if is_cuda(one) else one, (args, kwargs or {}))
        result = function(*args, **kwargs)
        if name == "to" and asked and not there:
            result = result.clone()
        for one in tree_leaves(result) if there or asked else ():
            if isinstance(one, torch.Tensor):
                one.untyped_storage().on_gpu = True
        return result


@contextmanager
def pretend_gpu():
    """For the calling thread."""
    choices = device.device, device.compute_dtype, device.cells
    with ExitStack() as stack:
        for choice in choices:
            choice.cache_clear()
            stack.callback(choice.cache_clear)
        device.compute_dtype()
        device.device.cache_clear()
        stack.enter_context(patch.dict(frozen._networks, clear=True))
        stack.enter_context(patch.object(graphs, "ARCHITECTURES", ()))
        stack.enter_context(PretendGpu())
        card = SimpleNamespace(total_memory=2**33)
        with patch.multiple(torch.cuda, is_available=lambda: True, get_device_properties=lambda _: card):
            device.cells()
        assert device.on_gpu()
        yield

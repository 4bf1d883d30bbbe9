"""Run by an interpreter with PyTorch: the code for AMD's and Intel's GPUs, on stand-ins that act as
PyTorch's source says those do."""

import math
import os
import types
import unittest
from unittest import mock

import torch

from ksweep import abi, bridge
from ksweep.failures import Unsupported
from ksweep.pytorch import contents, environment, identity, kernel_names, ops, platforms, tensors

AS_AMD = mock.patch.object(torch.version, "hip", "6.4")


def card(bus=None, **facts):
    usual = dict(name="AMD Radeon Graphics", gcnArchName="gfx942:sramecc+:xnack-")
    usual |= dict(total_memory=206141652992, multi_processor_count=304, L2_cache_size=4 << 20)
    usual |= dict(gpu_subslice_count=64, driver_version="1")
    if bus is not None:
        usual |= dict(pci_domain_id=0, pci_bus_id=bus, pci_device_id=0)
    return types.SimpleNamespace(**usual | facts)


def platform_with(cards, kind=platforms.Platform):
    platform = kind()
    platform.api = types.SimpleNamespace(
        device_count=lambda: len(cards),
        get_device_properties=lambda index: cards[index if isinstance(index, int) else 0],
    )
    return platform


def uuids(cards, host="a", kind=platforms.Platform, **variables):
    with mock.patch("platform.node", lambda: host), mock.patch.dict(os.environ, variables):
        return [platform_with(cards, kind).facts(index)["uuid"] for index in range(len(cards))]


@AS_AMD
class Identity(unittest.TestCase):
    def test_models_tell_cards_of_one_name_apart(self):
        others = (
            dict(total_memory=2**38),
            dict(multi_processor_count=80),
            dict(gcnArchName="gfx950"),
        )
        models = [platform_with([card(1, **facts)]).facts(0)["model"] for facts in ({}, *others)]
        assert models[0] == "AMD Radeon Graphics (gfx942, 304 CUs, 192 GiB)"
        assert len(set(models)) == 4

    def test_no_two_devices_share_a_uuid_however_they_are_seen(self):
        for told in {}, {"uuid": "58580000-0000-0000-0000-000000000000"}:
            for buses in range(4), [None] * 4, [7] * 4:
                cards = [card(bus, **told) for bus in buses]
                found = uuids(cards) + uuids(cards, "b")
                assert len(set(found)) == 8 and max(map(len, found)) < 64
                for mask in "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES":
                    with mock.patch.object(identity, "is_partitioned", lambda pci: "07" in pci):
                        alone = [uuids([cards[i]], **{mask: str(i)})[0] for i in range(4)]
                    assert alone == found[:4]

    def test_a_card_keeps_its_uuid_in_a_cgroup_and_a_new_card_has_another(self):
        cards = [card(bus, uuid=bus + 1) for bus in range(2)]
        assert uuids(cards[1:], ROCR_VISIBLE_DEVICES="0") == uuids(cards)[1:]
        assert uuids([card(1, uuid=9)]) != uuids(cards)[1:]

    def test_intels_need_no_uuid(self):
        tiles = [uuids([card()], kind=platforms.Intel, ZE_AFFINITY_MASK=i)[0] for i in "01"]
        assert tiles == uuids([card(), card()], kind=platforms.Intel) and tiles[0] != tiles[1]

    def test_cache_address_and_types(self):
        platform = platform_with([card(197)])
        assert platform.cache_bytes() == 256 << 20 and platform.facts(0)["pci"] == "0000:c5:00.0"
        families = "gfx90a", "gfx942", "gfx950", "gfx1201"
        has = [platform_with([card(gcnArchName=each)]).has_type("tf32") for each in families]
        assert has == [False, True, True, False]


class Switches(unittest.TestCase):
    def test_tf32_is_allowed_or_refused(self):
        def set_if_allowed(value):
            real(value and os.environ.get("HIPBLASLT_ALLOW_TF32") == "1")

        real = torch._C._set_cublas_allow_tf32
        with mock.patch.object(torch._C, "_set_cublas_allow_tf32", set_if_allowed):
            self.assertRaisesRegex(Unsupported, "allow_tf32=True", tensors.set_precision, "tf32")
            with mock.patch.dict(os.environ, MIOPEN_USER_DB_PATH="/mine"):
                environment.set_defaults()
                tensors.set_precision("tf32")
                assert os.environ["MIOPEN_USER_DB_PATH"] == "/mine"
                assert os.environ["MIOPEN_CUSTOM_CACHE_DIR"].startswith("/tmp/")
                assert os.environ["PYTORCH_MIOPEN_SUGGEST_NHWC"] == "1"
        tensors.set_precision("f32")
        assert not torch.backends.cuda.matmul.allow_tf32

    @AS_AMD
    def test_a_layout_conversion_is_refused(self):
        images = torch.empty(2, 3, 4, 5)
        with mock.patch.object(torch.Tensor, "is_cuda", True):
            ops.check_nhwc(images.to(memory_format=torch.channels_last), "f16")
            self.assertRaisesRegex(Unsupported, "NHWC", ops.check_nhwc, (images,), "f16")
            ops.check_nhwc(images, "f64")
        assert b"converts" in bridge.last_remark.text


class Kernels(unittest.TestCase):
    def test_fnuz_holds_the_same_values(self):
        bits = torch.empty(2**16, dtype=torch.uint8)
        contents.fill(abi.Operand(dtype=abi.DTYPES.index("fp8"), seed=1), bits)
        a = bits.view(torch.float8_e4m3fn).view(256, 256)
        with AS_AMD, mock.patch("torch.cuda.get_device_properties", lambda device: card()):
            assert ops.has_fnuz(torch.device("cuda"))
        with mock.patch.object(ops, "has_fnuz", lambda device: True):
            same, _, scale, _ = ops.fp8_matmul(a, a.T, torch.empty(256, 256).bfloat16()).args
        assert same.dtype == torch.float8_e4m3fnuz and torch.equal(scale * same.float(), a.float())

    def test_an_lse_in_base_2_gives_the_same_gradients(self):
        aten = torch.ops.aten

        class InBase2(torch.autograd.Function):
            @staticmethod
            def forward(ctx, q, k, v):
                o, lse = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v)
                ctx._saved_logsumexp = lse / math.log(2)
                ctx.save_for_backward(q, k, v, o, ctx._saved_logsumexp)
                return o

        def backward(node, do):
            *saved, lse = node.saved_tensors
            kernel = aten._scaled_dot_product_flash_attention_for_cpu_backward
            return kernel(do, *saved, lse * math.log(2), 0.0, False)

        InBase2._backward_cls.__call__ = backward
        calls, state, outputs = [], {}, []

        def attention(*qkv, causal):
            outputs.append(InBase2.apply(*qkv))  # a node in Python does not keep itself alive
            return lambda: outputs[0]

        for _ in range(2):  # the second set of operands has never had a forward pass
            q, k, v, do = (torch.randn(1, 2, 32, 16) for _ in range(4))
            o, lse = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v)
            operands = q, k, v, o.contiguous(), lse.contiguous(), do
            expected = ops.attention_backward(*operands, causal=False, state={})()
            with mock.patch.object(ops, "attention", attention):
                calls.append(ops.attention_backward(*operands, causal=False, state=state))
            torch.testing.assert_close(calls[-1](), expected)

    def test_intels_refusal_is_one(self):
        assert ops.REFUSALS.search("'aten::mm' is not currently implemented for the XPU device")

    def test_names_come_from_the_drivers_drawing(self):
        drawing = r"""
            "n0"[label="{KERNEL | {ID | 0 | _ZN2at6native4fillILi4EEEvi\<\<\<1,128,0\>\>\>}
            "n1"[label="{ MEMCPY | {{ID | node handle} | {1 (topoId: 1) | 0x0000000044A39030}}
            "n2"[label="{KERNEL | {ID | 2 (topoId: 0) | triton_poi_0\<\<\<\{4,2\},128,0\>\>\>}"""
        assert kernel_names.names_in(drawing) == ["fill", "Memcpy", "triton_poi_0"]


unittest.main()

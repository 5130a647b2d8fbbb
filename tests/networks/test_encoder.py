import pytest
import torch
from safetensors.torch import save_file

from speckseg import InputError, networks


@pytest.mark.parametrize("encoder", ["test_resnet", "test_convnext", "test_vit"])
@pytest.mark.parametrize("name", ["speck", "cfanet", "caranet"])
def test_any_kind_of_encoder(name, encoder):
    network = networks.create(name, 1, encoder=encoder, pretrained=False).eval()
    assert network(torch.randn(1, 1, 50, 90)).shape == (1, 1, 50, 90)


def test_a_swin_encoder_takes_any_size():
    network = networks.create("speck", 1, encoder="swin_tiny_patch4_window7_224", pretrained=False).eval()
    assert network(torch.randn(1, 1, 50, 90)).shape == (1, 1, 50, 90)


def test_weights_that_cannot_be_downloaded_name_the_ways_out():
    with pytest.raises(InputError, match=r"could not be downloaded.*--encoder-weights.*--no-pretrained"):
        networks.create("speck", encoder="test_resnet.r160_in1k")


def test_local_weights_load_and_another_networks_are_refused(tmp_path):
    import timm

    source = timm.create_model("test_resnet")
    save_file(source.state_dict(), tmp_path / "w.safetensors")
    network = networks.create("speck", encoder="test_resnet", encoder_weights=tmp_path / "w.safetensors")
    assert torch.equal(network.encoder.backbone.layer1[0].conv1.weight, source.layer1[0].conv1.weight)
    with pytest.raises(InputError):
        networks.create("speck", encoder="test_efficientnet", encoder_weights=tmp_path / "w.safetensors")

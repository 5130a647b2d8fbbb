"""TransUNet (Chen et al., 2021): a ResNet whose /16 cells pass through a vision transformer, and a U-Net decoder."""

import timm
from torch import Tensor, nn

from speckseg.core.errors import InputError
from speckseg.networks.blocks import AnySize, conv_norm_relu
from speckseg.networks.encoder import EncoderSource, timm_model
from speckseg.networks.pretrained_unet import plain_decoder

_POSITIONS_SIDE_PX = 352
_BRIDGE_WIDTH = 512
DECODER_WIDTHS = (256, 128, 64, 16)


class TransUNet(AnySize):
    multiple = 16

    def __init__(self, source: EncoderSource, classes: int) -> None:
        super().__init__()
        hybrids = timm.list_models("*_r*_s16_*", module="vision_transformer_hybrid")
        if timm.models.get_arch_name(source.name) not in hybrids:
            raise InputError(f"transunet cannot take the encoder '{source.name}'. Choose from: {', '.join(hybrids)}.")
        self.backbone = timm_model(source, num_classes=0, img_size=_POSITIONS_SIDE_PX)
        skip_widths = [level["num_chs"] for level in self.backbone.patch_embed.backbone.feature_info[:3]]
        self.bridge = conv_norm_relu(self.backbone.embed_dim, _BRIDGE_WIDTH)
        self.up = plain_decoder([*skip_widths, _BRIDGE_WIDTH], DECODER_WIDTHS)
        self.head = nn.Conv2d(DECODER_WIDTHS[-1], classes, 3, padding=1)

    def segment(self, image: Tensor) -> tuple[Tensor, ...]:
        transformer = self.backbone
        resnet = transformer.patch_embed.backbone
        half = resnet.stem.norm(resnet.stem.conv(image))
        quarter = resnet.stages[0](resnet.stem.pool(half))
        eighth = resnet.stages[1](quarter)
        cells = transformer.patch_embed.proj(resnet.stages[2](eighth)).permute(0, 2, 3, 1)
        tokens = transformer.norm(transformer.blocks(transformer._pos_embed(cells)))
        tokens = tokens[:, transformer.num_prefix_tokens :]
        deepest = self.bridge(tokens.reshape_as(cells).permute(0, 3, 1, 2))
        return (self.head(self.up([half, quarter, eighth, deepest])),)

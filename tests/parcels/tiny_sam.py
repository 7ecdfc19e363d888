"""SAM's real classes, at a size that takes no time."""

from segment_anything import modeling

TINY_WIDTH = 16


def tiny_sam():
    """The real classes, with a windowed and a global block, on 256 pixels."""
    image_encoder = modeling.ImageEncoderViT(
        img_size=256,
        embed_dim=TINY_WIDTH,
        depth=2,
        num_heads=2,
        out_chans=32,
        use_rel_pos=True,
        window_size=6,
        global_attn_indexes=[1],
    )
    prompt_encoder = modeling.PromptEncoder(32, (16, 16), (256, 256), mask_in_chans=4)
    transformer = modeling.TwoWayTransformer(depth=2, embedding_dim=32, num_heads=2, mlp_dim=32)
    mask_decoder = modeling.MaskDecoder(transformer_dim=32, transformer=transformer)
    return modeling.Sam(image_encoder, prompt_encoder, mask_decoder)

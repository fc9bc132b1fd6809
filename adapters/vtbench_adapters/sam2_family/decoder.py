"""SAM 2's mask decoder in fewer operations, since on a GPU each takes longer to launch than to run.

- The projections of the image in one layer are one product. What the positions add to them is computed at loading.
- Without a prompt, the tokens are the same on every frame up to their first look at the image.
- The six small MLPs that read the tokens are one batch.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.layers import Dense, Mlp, Norm, constant

_OBJECT_TOKEN, _IOU_TOKEN, _MASK_TOKENS = 0, 1, slice(2, 6)
_MASKS = 4


class DecoderOutput(NamedTuple):
    """The decoder's four masks: the first for unambiguous prompts, the others the three candidates."""

    logits: Tensor
    """(batch, 4, image size / 4, image size / 4)"""
    predicted_ious: Tensor
    """(batch, 4)"""
    tokens: Tensor
    """(batch, 4, 256)"""
    object_scores: Tensor
    """(batch, 1)"""


class _Attention:
    """What follows the projections: attention, its own projection, the shortcut and the normalisation."""

    def __init__(self, attention: Any, norm: Any, runtime: Runtime) -> None:
        self.heads, self.output, self.norm = (
            attention.num_heads,
            Dense.of(attention.out_proj, runtime),
            Norm(norm, runtime),
        )

    def __call__(self, shortcut: Tensor | None, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        heads = [part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (queries, keys, values)]
        attended = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        x = self.output(attended.transpose(1, 2).flatten(2))
        return self.norm(x if shortcut is None else x.add_(shortcut))


class _Projections:
    """Linear maps of one input as one product: the last of the input alone, the others with its position added."""

    def __init__(self, modules: list[Any], runtime: Runtime) -> None:
        self.count, self.product = len(modules), Dense.side_by_side(modules, runtime)
        weights = [module.weight for module in modules[:-1]]
        self.of_position = Dense(torch.cat([*weights, torch.zeros_like(modules[-1].weight)]), None, runtime)

    def __call__(self, x: Tensor, from_position: Tensor) -> tuple[Tensor, ...]:
        """`from_position` is what `of_position` has made of the position."""
        return self.product(x).add_(from_position).chunk(self.count, -1)


class _Layer:
    """One two-way block."""

    def __init__(self, layer: Any, image_position: Tensor, runtime: Runtime) -> None:
        own, to_image, to_tokens = layer.self_attn, layer.cross_attn_token_to_image, layer.cross_attn_image_to_token
        self.own = _Projections([own.q_proj, own.k_proj, own.v_proj], runtime)
        self.image = _Projections([to_tokens.q_proj, to_image.k_proj, to_image.v_proj], runtime)
        self.from_image_position = constant(self.image.of_position(image_position), runtime)
        self.asking = Dense.of(to_image.q_proj, runtime)
        self.answering = _Projections([to_tokens.k_proj, to_tokens.v_proj], runtime)
        self.among_tokens = _Attention(own, layer.norm1, runtime)
        self.to_image = _Attention(to_image, layer.norm2, runtime)
        self.to_tokens = _Attention(to_tokens, layer.norm4, runtime)
        self.mlp, self.mlp_norm = Mlp(layer.mlp.layers, "relu", runtime), Norm(layer.norm3, runtime)

    def exchange(
        self, tokens: Tensor, questions: Tensor, image: Tensor, from_position: Tensor
    ) -> tuple[Tensor, Tensor]:
        """After the tokens' self-attention: they look at the image, and then the image at them."""
        image_questions, keys, values = self.image(image, self.from_image_position)
        tokens = self.to_image(tokens, questions, keys, values)
        tokens = self.mlp_norm(self.mlp(tokens).add_(tokens))
        return tokens, self.to_tokens(image, image_questions, *self.answering(tokens, from_position))


class _Opening(NamedTuple):
    """All that follows from the prompt alone."""

    position: Tensor
    """The tokens as they came in, which serve as their position."""
    tokens: Tensor
    """After the first self-attention."""
    questions: Tensor
    """Their queries to the image."""
    for_first_answer: Tensor
    """What the position adds to the projections, as do the next two."""
    for_second_own: Tensor
    for_second_answer: Tensor


class _Enlargement:
    """A transposed convolution of 2 x 2 with a stride of 2, which is a linear map from each pixel to four."""

    def __init__(self, module: Any, runtime: Runtime) -> None:
        self.product = Dense(module.weight.permute(2, 3, 1, 0).flatten(0, 2), module.bias.repeat(4), runtime)

    def __call__(self, x: Tensor, detail: Tensor | None) -> Tensor:
        batch, height, width, _ = x.shape
        squares = self.product(x).view(batch, height, width, 2, 2, -1).transpose(2, 3)
        if detail is not None:
            squares = detail.view(squares.shape) + squares  # The sum has the layout of its first term.
        return squares.reshape(batch, 2 * height, 2 * width, -1)


class _Heads:
    """An MLP of three layers for each of the six output tokens. Narrower outputs are padded to the widest."""

    def __init__(self, decoder: Any, runtime: Runtime) -> None:
        heads = [decoder.pred_obj_score_head, decoder.iou_prediction_head, *decoder.output_hypernetworks_mlps]
        self.count, self.layers = len(heads), []
        for layers in zip(*(head.layers for head in heads), strict=True):
            width = max(layer.out_features for layer in layers)
            weights = [functional.pad(layer.weight.T, (0, width - layer.out_features)) for layer in layers]
            biases = [functional.pad(layer.bias[None], (0, width - layer.out_features)) for layer in layers]
            self.layers.append((constant(torch.stack(weights), runtime), constant(torch.stack(biases), runtime)))

    def __call__(self, tokens: Tensor) -> Tensor:
        x = tokens[:, : self.count].transpose(0, 1)
        for index, (weight, bias) in enumerate(self.layers):
            x = torch.baddbmm(bias, x.relu_() if index else x, weight)
        return x.transpose(0, 1)


class Decoder:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        decoder, prompts = model.sam_mask_decoder, model.sam_prompt_encoder
        transformer, self.side = decoder.transformer, model.image_size // 16
        position = constant(prompts.get_dense_pe().flatten(2).transpose(1, 2), runtime)
        self.first, self.second = (_Layer(layer, position, runtime) for layer in transformer.layers)
        last = transformer.final_attn_token_to_image
        self.last_asking = Dense.of(last.q_proj, runtime)
        self.last_image = _Projections([last.k_proj, last.v_proj], runtime)
        self.from_image_position = constant(self.last_image.of_position(position), runtime)
        self.last_to_image = _Attention(last, transformer.norm_final_attn, runtime)
        first, norm, _, second, _ = decoder.output_upscaling
        self.enlarge, self.enlarge_again = _Enlargement(first, runtime), _Enlargement(second, runtime)
        self.norm, self.heads = Norm(norm, runtime), _Heads(decoder, runtime)
        outputs = [decoder.obj_score_token, decoder.iou_token, decoder.mask_tokens]
        self.output_tokens = constant(torch.cat([item.weight for item in outputs])[None], runtime)
        self.no_mask = constant(prompts.no_mask_embed.weight, runtime)
        opening = self._open(constant(prompts.not_a_point_embed.weight.expand(1, 2, -1), runtime))
        self.without_points = _Opening(*(constant(part, runtime) for part in opening))

    def _open(self, points: Tensor) -> _Opening:
        position = torch.cat([self.output_tokens.expand(len(points), -1, -1), points], 1)
        # The first self-attention has neither a position nor a shortcut.
        tokens = self.first.among_tokens(None, *self.first.own.product(position).chunk(3, -1))
        return _Opening(
            position=position,
            tokens=tokens,
            questions=self.first.asking(tokens + position),
            for_first_answer=self.first.answering.of_position(position),
            for_second_own=self.second.own.of_position(position),
            for_second_answer=self.second.answering.of_position(position),
        )

    def __call__(
        self, image: Tensor, details: tuple[Tensor, ...], points: Tensor | None = None, mask: Tensor | None = None
    ) -> DecoderOutput:
        """`image` and an embedded `mask` are (batch, tokens, 256), and embedded `points` (batch, points, 256)."""
        opening = self.without_points if points is None else self._open(points)
        image = image + (self.no_mask if mask is None else mask)
        questions = opening.questions.expand(len(image), -1, -1).contiguous()
        tokens, image = self.first.exchange(opening.tokens, questions, image, opening.for_first_answer)
        tokens = self.second.among_tokens(tokens, *self.second.own(tokens, opening.for_second_own))
        questions = self.second.asking(tokens + opening.position)
        tokens, image = self.second.exchange(tokens, questions, image, opening.for_second_answer)
        questions = self.last_asking(tokens + opening.position)
        tokens = self.last_to_image(tokens, questions, *self.last_image(image, self.from_image_position))

        finest, fine = details or (None, None)
        pixels = functional.gelu(self.norm(self.enlarge(image.unflatten(1, (self.side, self.side)), fine)))
        pixels = functional.gelu(self.enlarge_again(pixels, finest))
        answers = self.heads(tokens)
        logits = (answers[:, _MASK_TOKENS] @ pixels.flatten(1, 2).mT).unflatten(2, pixels.shape[1:3])
        scores = answers.float()
        return DecoderOutput(
            logits=logits.float(),
            predicted_ious=scores[:, _IOU_TOKEN, :_MASKS].sigmoid(),
            tokens=tokens[:, _MASK_TOKENS],
            object_scores=scores[:, _OBJECT_TOKEN, :1],
        )

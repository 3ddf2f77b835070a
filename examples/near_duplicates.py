"""Find near-duplicate pictures by their perceptual hashes.

    pip install pillow
    python examples/near_duplicates.py holiday/*.jpg

With no files, it uses parts of scikit-learn's two sample photographs, and altered copies of some.
"""

import sys
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from scipy.fft import dctn
from sklearn.datasets import load_sample_image

import bitkin


def perceptual_hash(picture: Image.Image) -> np.ndarray:
    """64 bits: which of the coarsest frequencies are stronger than their median."""
    grey = np.asarray(picture.convert("L").resize((32, 32)), float)
    coarse = dctn(grey)[:8, :8].ravel()
    return coarse > np.median(coarse)


def samples() -> Iterator[tuple[str, Image.Image]]:
    for name in "china", "flower":
        photograph = Image.fromarray(load_sample_image(f"{name}.jpg"))
        for number, (row, column) in enumerate(np.ndindex(2, 3)):
            part = photograph.crop((200 * column, 200 * row, 200 * column + 200, 200 * row + 200))
            yield f"{name}-{number}", part
            if number == 1:
                yield f"{name}-{number}-small", part.resize((80, 80))
            if number == 4:
                darker = ImageEnhance.Brightness(part).enhance(0.7)
                yield f"{name}-{number}-dark", darker.filter(ImageFilter.GaussianBlur(2))


def main(paths: list[str]) -> None:
    pictures = ((path, Image.open(path)) for path in paths) if paths else samples()
    hashes = {name: perceptual_hash(picture) for name, picture in pictures}
    names, index = list(hashes), bitkin.MultiIndex(64)
    index.add(bitkin.pack_bits(list(hashes.values())))
    for a, b, distance in zip(*index.near_duplicates(radius=6), strict=True):
        print(names[a], names[b], distance)


if __name__ == "__main__":
    main(sys.argv[1:])

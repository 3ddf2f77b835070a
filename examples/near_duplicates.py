"""Say which of some near-duplicate pictures to keep: the largest of each group.

    pip install ImageHash
    python examples/near_duplicates.py holiday/*.jpg

With no files, it uses scikit-learn's two sample photographs, and altered copies of them.
"""

import sys

import imagehash
from PIL import Image, ImageEnhance
from sklearn.datasets import load_sample_image

import bitkin

pictures = ((path, Image.open(path)) for path in sys.argv[1:])
if not sys.argv[1:]:
    samples = {
        name: Image.fromarray(load_sample_image(f"{name}.jpg")) for name in ("china", "flower")
    }
    pictures = [
        ("china-small", samples["china"].resize((160, 107))),
        *samples.items(),
        ("flower-dark", ImageEnhance.Brightness(samples["flower"]).enhance(0.7)),
    ]

rows = [(name, str(imagehash.phash(each)), each.width * each.height) for name, each in pictures]
names, hashes, pixels = zip(*rows, strict=True)
index = bitkin.FlatIndex(64)
index.add(bitkin.from_hex(hashes), ids=names)
for name, keeper in zip(*index.duplicate_groups(radius=8, prefer=pixels), strict=True):
    if name != keeper:
        print(name, "is a copy of", keeper)

"""Find how a picture has been turned, by matching its ORB features with the original's.

pip install opencv-python-headless pillow
python examples/match_features.py
"""

import cv2
import numpy as np
from sklearn.datasets import load_sample_image

import bitkin

original = cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2GRAY)
turned = cv2.warpAffine(original, cv2.getRotationMatrix2D((320, 213), 25, 0.8), (640, 427))
orb = cv2.ORB_create(2000)
points, descriptors = orb.detectAndCompute(original, None)
new_points, new_descriptors = orb.detectAndCompute(turned, None)

index = bitkin.FlatIndex(256)
index.add(descriptors)
rows, ids, distances = index.match(new_descriptors, ratio=0.8, mutual=True)

before, after = cv2.KeyPoint_convert(points)[ids], cv2.KeyPoint_convert(new_points)[rows]
cosine, sine, _ = cv2.estimateAffinePartial2D(before, after)[0][0]
print(f"{len(rows)} matches: turned by {np.degrees(np.arctan2(sine, cosine)):.0f} degrees")

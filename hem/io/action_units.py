"""Facial action units by frame, from OpenFace and Py-Feat."""

_NUMBERS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
OPENFACE_UNITS = tuple(f"AU{number:02}_r" for number in _NUMBERS)

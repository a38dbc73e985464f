"""A small vocabulary with made-up vectors, so that everything can run without a download."""

import numpy as np
from numpy.typing import NDArray

# The themes form a ring: each is close in meaning to the ones before and after it.
_THEMES = """
galaxy planet comet orbit telescope nebula asteroid eclipse rocket lunar solar cosmos meteor stellar
particle photon quantum gravity magnet electron neutron laser plasma force motion prism proton
vacuum battery turbine reactor voltage engine diesel power cable generator steam furnace petrol
panel boiler carbon drought glacier storm climate weather rainfall monsoon arctic flood cloud
thunder frost ozone ocean coral whale tidal dolphin plankton island harbour shark lagoon seaweed
current marine oyster forest tiger beetle habitat species eagle jungle falcon insect meadow otter
badger burrow pollen harvest wheat tractor cattle orchard barley clover plough pasture farmer grain
sheep maize compost bread kitchen recipe flavour butter pepper cheese dinner sugar garlic spice
honey salad pastry doctor vaccine patient fever clinic surgery nurse virus tumour therapy blood
heart wound immune brain neuron memory sleep emotion cortex dream attention habit vision anxiety
reflex instinct temper school teacher lesson pupil library classroom homework pencil grammar degree
campus tutor essay algebra melody rhythm violin chorus piano guitar concert cello trumpet singer
harmony tempo ballad flute canvas painter gallery sculpture portrait sketch colour museum mural
pottery brush marble easel mosaic street bridge subway housing traffic tower suburb plaza railway
concrete avenue tunnel district skyline market payroll profit credit trade price banker budget
pension investor savings salary export tariff court justice voter senate treaty lawsuit judge ballot
lawyer citizen prison mayor reform verdict software robot network server sensor pixel coding
internet circuit laptop signal digital silicon radar satellite
"""
WORDS = tuple(_THEMES.split())
_DIMENSIONS = 48


def ring_vectors() -> NDArray[np.float32]:
    """Return a vector for each of `WORDS`. The further apart on the ring, the less alike.

    Examples
    --------
    >>> first, second, opposite = ring_vectors()[[0, 1, len(WORDS) // 2]]
    >>> bool(first @ second > 2 * first @ opposite)
    True
    """
    angle = 2 * np.pi * np.arange(len(WORDS)) / len(WORDS)
    frequency = np.arange(_DIMENSIONS // 2)
    amplitude = np.exp(-frequency / 4)
    waves = np.outer(angle, frequency)
    smooth = np.hstack([amplitude * np.cos(waves), amplitude * np.sin(waves)])
    own_meaning = np.random.default_rng(0).normal(scale=0.06, size=smooth.shape)
    return (smooth + own_meaning).astype(np.float32)

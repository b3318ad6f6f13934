"""What a hit says of its visitor's network, browser and country, packed into one number.

A session keeps only the device, the country and the lot. The two hashes serve to count cohorts, and end there.
"""

from typing import NamedTuple

from streamgen.arrays import Array

DEVICES = ("", "desktop", "mobile", "tablet")  # states hold their positions


class Trait(NamedTuple):
    shift: int
    mask: int

    def of(self, traits: Array) -> Array:
        values: Array = traits >> self.shift & self.mask
        return values


DEVICE = Trait(0, 2**2 - 1)
COUNTRY = Trait(2, 2**10 - 1)
LOT = Trait(12, 2**5 - 1)  # visitors fall into 32 lots: enough to tell that a page had two, and too few to tell who
AGENT = Trait(17, 2**22 - 1)
NETWORK = Trait(39, 2**24 - 1)  # for a visitor with a name, see `sessions.introducing`


def country_code(letters: str) -> int:
    """Five bits for each of two letters, in either case; or 0."""
    is_code = len(letters) == 2 and letters.isascii() and letters.isalpha()
    return (ord(letters[0]) & 31) << 5 | ord(letters[1]) & 31 if is_code else 0


def country_name(code: int) -> str:
    return chr(64 + (code >> 5)) + chr(64 + (code & 31)) if code else ""
